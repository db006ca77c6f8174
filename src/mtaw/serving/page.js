// Item ids are the shop's text, so they enter the page through textContent alone.

const byId = (id) => document.getElementById(id);
const latest = {};
let session = [];

// Gives nothing if it failed, or if a later question on the same topic has overtaken it.
async function ask(topic, path, body) {
  const mine = (latest[topic] = {});
  const headers = { "Content-Type": "application/json" };
  try {
    const response = await fetch(path, body && { method: "POST", headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(await response.text());
    const answer = await response.json();
    byId("problem").textContent = "";
    return latest[topic] === mine ? answer : null;
  } catch (error) {
    byId("problem").textContent = `The server gave no answer: ${error.message}`;
    return null;
  }
}

function row(item, onClick, figure = "", share = 0) {
  const button = document.createElement("button");
  for (const [className, textContent] of [["item", item], ["figure", figure]]) {
    button.append(Object.assign(document.createElement("span"), { className, textContent }));
  }
  button.style.setProperty("--share", `${100 * share}%`);
  button.addEventListener("click", onClick);
  const entry = document.createElement("li");
  entry.append(button);
  return entry;
}

const adding = (item) => () => show([...session, item]);

async function show(clicks) {
  session = clicks;
  const question = { session, exclude_seen: byId("exclude-seen").checked, explain: true };
  const answer = await ask("list", "recommend", question);
  if (!answer) return;
  byId("session").replaceChildren(...clicks.map((item, place) => {
    const share = answer.attention?.[place] ?? 0;
    let figure = answer.attention ? `${Math.round(100 * share)}%` : "";
    if (answer.unknown_items.includes(item)) figure = "unknown";
    return row(item, () => show(clicks.toSpliced(place, 1)), figure, share);
  }));
  const meaning = answer.attention ? "Bars show the model's attention." : "This model shows no attention.";
  byId("session-note").textContent = clicks.length ? `${meaning} Click to remove.` : "No clicks yet.";
  byId("recommended").replaceChildren(
    ...answer.items.map((item, place) => row(item, adding(item), answer.scores[place].toPrecision(3))));
  byId("list-note").textContent = answer.is_fallback
    ? "Popular items, until the session has a known one."
    : "Best first, with their scores.";
}

async function search() {
  const items = await ask("search", `items?${new URLSearchParams({ text: byId("search").value })}`);
  if (!items) return;
  byId("items").replaceChildren(...items.map((item) => row(item, adding(item))));
  if (!items.length) byId("items").textContent = "No item id holds that text.";
}

byId("search").addEventListener("input", search);
byId("clear").addEventListener("click", () => show([]));
byId("exclude-seen").addEventListener("change", () => show(session));
ask("health", "health").then((health) => {
  if (health) byId("model").textContent = `${health.model}, with ${health.items.toLocaleString()} items`;
});
search();
show([]);
