// One item is shown at a time, so a key can only change what is on the screen.
const SIGNS = { done: "✓", skipped: "–", unfinished: "…", new: "" };
const STATE_NAMES = { done: "done", skipped: "skipped", unfinished: "unfinished", new: "not begun" };
const RANKS = letters.map((_, place) => place + 1);

let ranks = null;
let shown = 0;
// The slot that the next key ranks. Past the last one, keys rank nothing.
let cursor = 0;
let hasUnsaved = false;

const isOpen = (item) => ["new", "unfinished"].includes(ranks.state(item));
const slotsOf = (item) =>
  criteria.flatMap((criterion) => tiedPlaces(item).map((places) => ({ criterion, places })));

function rankOf({ criterion, places }) {
  const answer = ranks.get(items[shown], criterion);
  return answer === SKIP ? SKIP : answer[places[0]];
}

function button(label, attributes, action) {
  const made = html("button", attributes, label);
  made.addEventListener("click", action);
  return made;
}

function choice(slot, index) {
  const label = slot.places.map((place) => letters[place]).join(", ");
  const buttons = RANKS.map((rank) => {
    const isGiven = rankOf(slot) === rank;
    const attributes = { "aria-pressed": isGiven, "aria-label": `${slot.criterion} ${label}: ${rank}` };
    return button(String(rank), attributes, () => give(index, isGiven ? 0 : rank));
  });
  const sentence = html("span", { class: "sentence" }, `${label}. ${items[shown].sentences[slot.places[0]]}`);
  return html("div", { class: index === cursor ? "choice cursor" : "choice" }, sentence, ...buttons);
}

function criterionBox(criterion) {
  const choices = slotsOf(items[shown]).flatMap((slot, index) =>
    slot.criterion === criterion ? choice(slot, index) : [],
  );
  const attributes = { "aria-pressed": ranks.get(items[shown], criterion) === SKIP };
  const skipping = button(`I cannot judge its ${criterion}`, attributes, () => skip(criterion));
  return html("fieldset", {}, html("legend", {}, criterion), ...choices, skipping);
}

function itemCard(item) {
  const work =
    tiedPlaces(item).length > 1
      ? html("div", { class: "criteria" }, ...criteria.map(criterionBox))
      : html("p", {}, `All the sentences are the same, so they tie: ${item.sentences[0]}`);
  const heading = `Item ${shown + 1} of ${items.length}: ${STATE_NAMES[ranks.state(item)]}`;
  const charts = html("div", { class: "charts" }, ...item.charts.map(chart));
  return html("article", { id: item.id }, html("h3", {}, heading), charts, work);
}

function draw() {
  const states = items.map((item) => ranks.state(item));
  const counts = Object.entries(STATE_NAMES).map(
    ([state, name]) => `${states.filter((each) => each === state).length} ${name}`,
  );
  const overview = states.map((state, index) => {
    const attributes = { class: state, title: STATE_NAMES[state], "aria-current": index === shown };
    return button(`${index + 1} ${SIGNS[state]}`, attributes, () => show(index));
  });
  byId("count").textContent = counts.join(", ");
  byId("overview").replaceChildren(...overview);
  byId("item").replaceChildren(itemCard(items[shown]));
  byId("unsaved").hidden = !hasUnsaved;
  byId("unkept").hidden = ranks.areKept;
}

function show(index) {
  const slots = slotsOf(items[(shown = (index + items.length) % items.length)]);
  const open = slots.findIndex((slot) => !rankOf(slot));
  cursor = open < 0 ? slots.length : open;
  draw();
  document.activeElement.blur();
  byId("item").scrollIntoView({ block: "nearest" });
}

function showNextOpen() {
  const order = items.map((_, step) => (shown + 1 + step) % items.length);
  const next = order.find((index) => isOpen(items[index]));
  if (next === undefined) tell("No item is left. Save your ranks, and send the file back.");
  else show(next);
}

function moveTo(index) {
  cursor = Math.max(0, Math.min(index, slotsOf(items[shown]).length));
  draw();
}

// What was last said, such as that the ranks are saved, no longer holds.
function noteChange() {
  hasUnsaved = true;
  byId("message").hidden = true;
}

function give(index, rank) {
  const { criterion, places } = slotsOf(items[shown])[index];
  ranks.rank(items[shown], criterion, places, rank);
  noteChange();
  moveTo(rank ? index + 1 : index);
}

function skip(criterion) {
  const wasSkipped = ranks.get(items[shown], criterion) === SKIP;
  ranks.set(items[shown], criterion, wasSkipped ? letters.map(() => 0) : SKIP);
  noteChange();
  moveTo(tiedPlaces(items[shown]).length * (criteria.indexOf(criterion) + (wasSkipped ? 0 : 1)));
}

function tell(...lines) {
  byId("message").replaceChildren(...lines.map((line) => html("p", {}, ...[line].flat())));
  byId("message").hidden = false;
  byId("message").scrollIntoView({ block: "nearest" });
}

function listOf(state) {
  const links = [...items.keys()]
    .filter((index) => ranks.state(items[index]) === state)
    .map((index) => {
      const link = html("a", { href: "#item" }, `${index + 1} `);
      link.addEventListener("click", () => show(index));
      return link;
    });
  return links.length ? [[`${links.length} ${STATE_NAMES[state]}: `, ...links]] : [];
}

function save() {
  const answers = items.flatMap((item) => criteria.map((criterion) => ranks.get(item, criterion)));
  if (!answers.some((answer) => answer !== SKIP && isComplete(answer))) {
    tell("There is nothing to save yet. Rank all of an item's sentences first.");
    return;
  }
  const href = URL.createObjectURL(new Blob([fileText(ranks)], { type: "text/csv" }));
  html("a", { href, download: fileName(ranks) }).click();
  hasUnsaved = false;
  draw();
  tell(`Saved as ${fileName(ranks)}.`, ...["unfinished", "new", "skipped"].flatMap(listOf));
}

async function load() {
  const [file] = byId("file").files;
  try {
    const found = answersIn(await file.text(), ranks.judge).filter(([, , answer]) => isBegun(answer));
    let differing = 0;
    for (const [item, criterion, answer] of found) {
      const here = ranks.get(item, criterion);
      const isFuller = !isBegun(here) || (isComplete(answer) && !isComplete(here));
      if (isFuller) ranks.set(item, criterion, answer);
      else if (isComplete(answer) && String(answer) !== String(here)) differing += 1;
    }
    show(Math.max(0, items.findIndex(isOpen)));
    const kept = differing ? ` Rankings that differ here, and were left as they are: ${differing}.` : "";
    tell(`Loaded ${file.name}.${kept}`);
  } catch (error) {
    tell(`Nothing was loaded from ${file.name}: ${error.message}.`);
  }
  byId("file").value = "";
}

function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > 0 && top < innerHeight;
}

// What a key does to the item's ranks, if anything.
function rankingAction(key) {
  const slot = slotsOf(items[shown])[cursor];
  if (tiedPlaces(items[shown]).length === 1) return null;
  if (key === "backspace" && cursor > 0) return () => give(cursor - 1, 0);
  if (slot && key === "s") return () => skip(slot.criterion);
  if (slot && RANKS.map(String).includes(key)) return () => give(cursor, Number(key));
  return null;
}

const MOVES = {
  arrowup: () => moveTo(cursor - 1),
  arrowdown: () => moveTo(cursor + 1),
  arrowleft: () => show(shown - 1),
  arrowright: () => show(shown + 1),
  enter: showNextOpen,
};

function press(event) {
  const key = event.key.normalize("NFKC").toLowerCase();
  const isForAControl = key === "enter" && event.target.closest("a, button, summary");
  if (event.ctrlKey || event.metaKey || event.altKey || isForAControl) return;
  const ranking = rankingAction(key);
  if (!ranking && !Object.hasOwn(MOVES, key)) return;
  event.preventDefault();
  document.activeElement.blur(); // Or Enter would press the button that was last clicked.
  const outlined = () => document.querySelector(".cursor") ?? byId("item");
  // After scrolling away, the first key only brings the sentence back.
  if (!ranking) MOVES[key]();
  else if (!event.repeat && isOnScreen(outlined())) ranking();
  if (ranking || key === "arrowup" || key === "arrowdown") outlined().scrollIntoView({ block: "nearest" });
}

byId("welcome").addEventListener("submit", (event) => {
  event.preventDefault();
  ranks = new Ranks(byId("name").value.trim());
  byId("judge").textContent = ranks.judge;
  byId("welcome").hidden = true;
  byId("instructions").open = byId("work").hidden = false;
  show(Math.max(0, items.findIndex(isOpen)));
  addEventListener("keydown", press);
  addEventListener("storage", (change) => change.key !== "d2tctl" && draw());
  addEventListener("beforeunload", (leaving) => hasUnsaved && !ranks.areKept && leaving.preventDefault());
});
byId("save").addEventListener("click", save);
byId("load").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", load);
byId("previous").addEventListener("click", () => show(shown - 1));
byId("next").addEventListener("click", () => show(shown + 1));
byId("next-open").addEventListener("click", showNextOpen);
