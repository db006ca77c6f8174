// Ids and titles are the shop's text, so they enter the page through textContent alone.

const TIMEOUT_MS = 10_000;
const HEALTH_EVERY_MS = 3000;
const REASONS = {
  viewed_together: (reason, titles) => `Viewed together with ${titleOf(reason.item, titles) ?? reason.item}`,
  trending: () => "Trending",
  same_category: (reason) => `In the same category, ${reason.value}`,
  in_session: () => "Seen earlier in this session",
};

const byId = (id) => document.getElementById(id);
const titleOf = (item, titles) => (Object.hasOwn(titles, item) ? titles[item] : null);
const latest = {};
const problems = new Map(); // by topic, so that one topic's success hides no other's failure
let session = JSON.parse(sessionStorage.getItem("session") ?? "[]"); // of {item, title}
let modelId = null;

// Gives undefined if it failed, and null if a later request on the same topic has overtaken it.
async function ask(topic, path, body) {
  const mine = (latest[topic] = {});
  const key = sessionStorage.getItem("key");
  let answer, problem, status;
  try {
    const response = await fetch(path, {
      ...(body && { method: "POST", body: JSON.stringify(body) }),
      headers: { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) },
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    status = response.status;
    if (response.ok) answer = await response.json();
    else if (status !== 401) problem = `The server answered ${status}: ${await causeOf(response)}`;
  } catch {
    problem = "The server cannot be reached.";
  }
  if (latest[topic] !== mine) return null;
  if (status === 401) askForKey(key);
  if (problem) problems.set(topic, problem);
  else problems.delete(topic);
  byId("problem").textContent = [...new Set(problems.values())].join(" ");
  byId("failure").hidden = !problems.size;
  return answer;
}

async function causeOf(response) {
  const { detail } = await response.json().catch(() => ({}));
  return detail?.[0]?.msg ?? detail ?? response.statusText;
}

function askForKey(refusedKey) {
  byId("key-note").textContent = refusedKey ? "That API key was refused." : "This server needs its API key.";
  byId("sign-in").hidden = false;
}

function row({ item, title }, onClick, { figure = "", share = 0, why } = {}) {
  const button = document.createElement("button");
  const detail = [title && item, why].filter(Boolean).join(" · ");
  for (const [className, textContent] of Object.entries({ item: title ?? item, figure, detail })) {
    button.append(Object.assign(document.createElement("span"), { className, textContent }));
  }
  button.style.setProperty("--share", `${100 * share}%`);
  // The second half of a double click would land on whatever has taken this row's place.
  button.addEventListener("click", (event) => event.detail > 1 || onClick());
  const entry = document.createElement("li");
  entry.append(button);
  return entry;
}

// The session is shown at once, whatever the network does.
function setSession(clicks) {
  const hasGrown = clicks.length > session.length;
  session = clicks;
  sessionStorage.setItem("session", JSON.stringify(session));
  byId("session").replaceChildren(...session.map((click) => row(click, removing(click))));
  byId("session-note").textContent = session.length ? "Click to remove." : "No clicks yet.";
  if (hasGrown) byId("session").scrollTo(byId("session").scrollWidth, byId("session").scrollHeight);
  recommend();
}

const adding = (product) => () => setSession([...session, { ...product }]);
const removing = (click) => () => setSession(session.filter((other) => other !== click));

// In place: a row that is replaced between a press and its release loses the click.
function showAttention({ attention, unknown_items }) {
  byId("session").querySelectorAll("button").forEach((button, place) => {
    const share = attention?.[place] ?? 0;
    const figure = attention ? `${Math.round(100 * share)}%` : "";
    button.style.setProperty("--share", `${100 * share}%`);
    button.querySelector(".figure").textContent = unknown_items.includes(session[place].item) ? "new" : figure;
  });
  if (attention && session.length) byId("session-note").textContent = "Click to remove. Bars show attention.";
}

async function recommend() {
  const list = byId("recommended");
  list.ariaBusy = true;
  const answer = await ask("list", "recommend", {
    session: session.map((click) => click.item),
    exclude_seen: byId("exclude-seen").checked,
    explain: true,
    titles: true,
  });
  if (answer === null) return;
  list.ariaBusy = false;
  if (!answer) {
    list.replaceChildren();
    byId("list-note").textContent = "There is no list for this session yet.";
    return;
  }
  showAttention(answer);
  list.replaceChildren(...answer.items.map((item, place) => {
    const product = { item, title: titleOf(item, answer.titles) };
    const reason = answer.reasons[place];
    const why = REASONS[reason?.kind]?.(reason, answer.titles);
    return row(product, adding(product), { figure: answer.scores[place]?.toPrecision(3), why });
  }));
  byId("list-note").textContent = answer.is_fallback
    ? "Popular items, until the session has a known one."
    : "Best first, with their scores.";
}

async function search() {
  const query = new URLSearchParams({ text: byId("search").value, titles: true });
  const products = await ask("search", `items?${query}`);
  if (products === null) return;
  byId("items").replaceChildren(...(products ?? []).map((product) => row(product, adding(product))));
  byId("search-note").textContent = products?.length === 0
    ? "No id or title holds that text."
    : "Click an item to add it to the session.";
}

async function checkHealth() {
  const health = await ask("health", "health");
  if (!health?.id) return;
  const count = health.items.toLocaleString();
  byId("model").textContent = `${health.model} ${health.id.slice(0, 12)}, with ${count} items`;
  const hasSwitched = modelId && modelId !== health.id;
  modelId = health.id;
  if (hasSwitched || problems.has("list")) recommend();
  if (hasSwitched || problems.has("search")) search();
}

function refresh() {
  byId("metrics").hidden = sessionStorage.getItem("key") !== null; // a link cannot send the key
  checkHealth();
  search();
  setSession(session);
}

function watchHealth() {
  setTimeout(() => checkHealth().then(watchHealth), HEALTH_EVERY_MS);
}

byId("search").addEventListener("input", search);
byId("clear").addEventListener("click", () => setSession([]));
byId("exclude-seen").addEventListener("change", recommend);
byId("retry").addEventListener("click", refresh);
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("key", byId("key").value.trim());
  byId("sign-in").reset();
  byId("sign-in").hidden = true;
  refresh();
});
addEventListener("online", refresh);
refresh();
watchHealth();
