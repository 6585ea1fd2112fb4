// The file that `humaneval tally` reads. It refuses a criterion that is partly ranked, so those
// ranks go in a column of their own, as in "A1 C2", from which this page can load them again.
const rankColumns = (criterion) => letters.map((letter) => `${criterion} ${letter}`);
const draftColumn = (criterion) => `unfinished ${criterion}`;

function rankCells(answer) {
  if (answer === SKIP) return letters.map(() => SKIP);
  return isComplete(answer) ? answer : letters.map(() => "");
}

function draftCell(answer) {
  if (isComplete(answer)) return "";
  return letters.flatMap((letter, place) => (answer[place] ? letter + answer[place] : [])).join(" ");
}

function fileText(ranks) {
  // The apostrophe keeps a spreadsheet from running a name as a formula.
  const judge = `"${ranks.judge.replace(/^[=+\-@']/, "'$&").replaceAll('"', '""')}"`;
  const header = ["item", ...criteria.flatMap(rankColumns), "judge", ...criteria.map(draftColumn)];
  const lines = items.map((item) => {
    const answers = criteria.map((criterion) => ranks.get(item, criterion));
    return [item.id, ...answers.flatMap(rankCells), judge, ...answers.map(draftCell)];
  });
  return "\ufeff" + [header, ...lines].map((line) => `${line.join(",")}\n`).join("");
}

function fileName(ranks) {
  return `ranks-${ranks.judge.replace(/[^\p{L}\p{M}\p{N}]+/gu, "-").replace(/^-|-$/g, "") || "judge"}.csv`;
}

function rowsIn(text) {
  const lines = text.split(/[\r\n]+/).filter((line) => /[^\s,;]/.test(line));
  const [separator] = lines[0]?.match(/[,;\t]/) ?? [","];
  const cell = new RegExp(`(?:^|${separator})(?:"((?:[^"]|"")*)"|([^${separator}]*))`, "g");
  const cellsOf = (line) =>
    [...line.matchAll(cell)].map(([, quoted, bare]) => (quoted?.replaceAll('""', '"') ?? bare).trim());
  const [header = [], ...rows] = lines.map(cellsOf);
  return rows.map((cells) => new Map(header.map((name, place) => [name.toLowerCase(), cells[place] ?? ""])));
}

function answerIn(row, criterion) {
  const cells = rankColumns(criterion).map((column) => row.get(column.toLowerCase()));
  if (cells.every((cell) => cell === SKIP)) return SKIP;
  if (!cells.every((cell) => /^[123]?$/.test(cell))) {
    throw new Error(`the ${criterion} ranks of ${row.get("item")} are not 1, 2 or 3`);
  }
  const draft = row.get(draftColumn(criterion)) ?? "";
  return letters.map((letter, place) => Number(cells[place] || draft.match(`${letter}([123])`)?.[1] || 0));
}

// Each [item, criterion, answer] that the file has. Throws if any of it is not this judge's work.
function answersIn(text, judge) {
  const rows = rowsIn(text);
  if (!rows[0]?.has("item")) throw new Error("it is not a file that this page saved");
  return rows.flatMap((row) => {
    const item = items.find(({ id }) => id === row.get("item"));
    const owner = row.get("judge")?.replace(/^'/, "") || judge;
    if (!item) throw new Error("it is for another set of items");
    if (sameName(owner) !== sameName(judge)) throw new Error(`it has the ranks of ${owner}`);
    return criteria.map((criterion) => [item, criterion, answerIn(row, criterion)]);
  });
}
