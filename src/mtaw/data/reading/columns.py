"""Which column of a log, or of a product table, plays which role."""

import re
from dataclasses import dataclass
from functools import lru_cache

from mtaw.data.config import AttributesConfig, ColumnsConfig, Names, as_list
from mtaw.errors import UserError

# Names are in order of preference. Letter case, spaces and punctuation are ignored.
USUAL_NAMES = {
    "item": [
        *("item_id", "product_id", "article_id", "sku", "item", "product", "aid", "item_ids"),
        *("properties.product_id", "event_properties.product_id", "lineitem_sku"),
    ],
    "time": [
        *("timestamp", "event_time", "event_timestamp", "derived_tstamp", "collector_tstamp"),
        *("datetime", "time", "ts", "created_at", "event_date", "date"),
    ],
    "date": ["event_date", "date", "dt"],  # completes a time column that holds only the clock
    "session": [
        *("session_id", "user_session", "session", "visit_id", "domain_sessionid"),
        *("ga_session_id", "event_params.ga_session_id"),
    ],
    # Anonymous ids come first: every row has one, but only signed-in users have an account id.
    "visitor": [
        *("visitor_id", "user_pseudo_id", "anonymous_id", "domain_userid", "amplitude_id"),
        *("cookie_id", "client_id", "user_id", "customer_id", "visitor", "user"),
    ],
    "order": ["timeframe"],
    "event": [
        *("ecommerce_action_type", "event_type", "event_name", "event", "action_type"),
        *("behavior_type", "action", "type"),
    ],
    "site": ["site", "site_id", "id_site", "shop", "shop_id", "store", "store_id", "tenant_id"],
}
# In a product table, a column named `item` or `product` beside an `id` holds the title.
PRODUCT_ID_NAMES = [
    *("item_id", "product_id", "article_id", "sku", "id", "variant_sku", "asin", "aid"),
    *("item", "product"),
]
# The plain names of a log's columns that describe the item. A bare `name` may be the visitor's.
ITEM_ATTRIBUTE = re.compile(
    r"((event)?properties)?((item|product)(name|tags|colou?r)|(item|product)?"
    r"(title|(unit)?price|(brand|(sub)?category|cat)(id|code|name|path|\d)?))"
)

Roles = dict[str, str]  # the name of each role's column


@dataclass(frozen=True)
class ProductColumns(ColumnsConfig):
    """Tells the formats' readers that the file is a product table, whose only role is `item`."""


def find_roles(names: list[str], columns: ColumnsConfig) -> Roles:
    """
    >>> find_roles(["Session ID", "item_id:token", "When"], ColumnsConfig(time="when"))
    {'item': 'item_id:token', 'time': 'When', 'session': 'Session ID'}
    """
    return dict(_find_roles(tuple(names), columns))


@lru_cache(maxsize=256)
def _find_roles(names: tuple[str, ...], columns: ColumnsConfig) -> Roles:
    wanted = vars(columns)
    by_plain_name = {plain_name(name): name for name in reversed(names)}
    taken = {plain_name(name) for name in wanted.values() if name}
    roles = {}
    is_of_products = isinstance(columns, ProductColumns)
    for role, usual in ({"item": PRODUCT_ID_NAMES} if is_of_products else USUAL_NAMES).items():
        given = wanted[role]
        if given is None:
            choices = [plain_name(name) for name in usual if plain_name(name) not in taken]
        else:
            choices = [plain_name(given)] if given else []
        if found := [name for name in choices if name in by_plain_name]:
            roles[role] = given if given in names else by_plain_name[found[0]]
            taken.add(found[0])
    return roles


def usual_role(name: str) -> str | None:
    return next(iter(find_roles([name], ColumnsConfig())), None)


def could_play_a_role(path: list[str], columns: ColumnsConfig) -> bool:
    """Whether a nested key matches a role, by its whole path or by any suffix of that path."""
    return any(find_roles([".".join(path[start:])], columns) for start in range(len(path)))


def may_describe_item(name: str, config: AttributesConfig) -> bool:
    """Whether a log's column is an item attribute by its name, or by the user's word."""
    named = [config.categories, config.paths, config.tags, config.numbers, config.text]
    is_named = any(is_among(name, names) for names in named)
    is_usual = bool(ITEM_ATTRIBUTE.fullmatch(plain_name(name)))
    return (is_named or is_usual) and not is_among(name, config.ignore)


def is_among(name: str, names: Names) -> bool:
    return plain_name(name) in map(plain_name, as_list(names))


def missing_roles(roles: Roles, columns: ColumnsConfig) -> list[str]:
    required = ["item", "time"] if "visitor" in roles else ["item", "time", "session"]
    required = ["item"] if isinstance(columns, ProductColumns) else required
    return [
        role
        for role, given in vars(columns).items()
        if (role in required or given) and role not in roles
    ]


def require_roles(
    file: str, names: list[str], roles: Roles, columns: ColumnsConfig, advice: str = ""
) -> None:
    if missing := missing_roles(roles, columns):
        wanted = vars(columns)
        what = ", ".join(f"{role} {wanted[role]!r}" if wanted[role] else role for role in missing)
        fix = ",".join(f"data.columns.{role}:<name>" for role in missing)
        visitor = " (or data.columns.visitor)" if "session" in missing else ""
        if isinstance(columns, ProductColumns):
            fix, advice = "data.attributes.item:<name>", " A product table needs a header."
        raise UserError(
            f"{file} has no column for: {what}. Its columns are "
            f"{[name[:40] for name in names[:50]]}. Choose with --params {fix}{visitor}.{advice}"
        )
    for role, name in roles.items():
        if names.count(name) > 1:
            raise UserError(
                f"{file} has several columns named {name!r}, so its {role} is unclear. "
                "Rename all but one."
            )


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    # RecBole writes a column's type after its name.
    return re.sub(r":(token|float)\s*$|[\W_]", "", name.casefold())
