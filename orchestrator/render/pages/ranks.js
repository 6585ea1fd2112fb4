// One judge's ranks. An answer is SKIP, or a rank for each letter with 0 where there is none yet.
const { items, letters, criteria } = JSON.parse(byId("items-data").textContent);
const SKIP = "skip";

const isComplete = (answer) => answer === SKIP || answer.every(Boolean);
const isBegun = (answer) => answer === SKIP || answer.some(Boolean);
const sameName = (name) => name.normalize("NFKC").trim().replace(/\s+/g, " ").toLowerCase();

// The places of an item's sentences, with the identical ones together.
function tiedPlaces({ sentences }) {
  const places = [...sentences.keys()];
  return [...new Set(sentences)].map((text) => places.filter((place) => sentences[place] === text));
}

class Ranks {
  // What the browser refused to store.
  #unkept = new Map();

  constructor(judge) {
    this.judge = judge;
  }

  get areKept() {
    try {
      localStorage.setItem("d2tctl", "");
      return this.#unkept.size === 0;
    } catch {
      return false;
    }
  }

  // Each answer has its own key and is always read afresh, so no tab can undo another's work.
  #key(item, criterion) {
    return JSON.stringify(["d2tctl", sameName(this.judge), item.id, criterion]);
  }

  get(item, criterion) {
    if (tiedPlaces(item).length === 1) return letters.map(() => 1);
    const key = this.#key(item, criterion);
    const empty = letters.map(() => 0);
    try {
      return this.#unkept.get(key) ?? JSON.parse(localStorage.getItem(key)) ?? empty;
    } catch {
      return empty;
    }
  }

  set(item, criterion, answer) {
    const key = this.#key(item, criterion);
    try {
      localStorage.setItem(key, JSON.stringify(answer));
      this.#unkept.delete(key);
    } catch {
      this.#unkept.set(key, answer);
    }
  }

  rank(item, criterion, places, rank) {
    const before = this.get(item, criterion);
    const kept = (place) => (before === SKIP ? 0 : before[place]);
    this.set(item, criterion, letters.map((_, place) => (places.includes(place) ? rank : kept(place))));
  }

  state(item) {
    const answers = criteria.map((criterion) => this.get(item, criterion));
    if (answers.every(isComplete)) return answers.includes(SKIP) ? "skipped" : "done";
    return answers.some(isBegun) ? "unfinished" : "new";
  }
}
