// A sentence is a list of spans, each [text, is a crucial term, is wrong, gloss].
// An error is [its kind, the field or term that it concerns, its description].
const plain = (spans) => spans.map(([text]) => text).join("");
const described = ([kind, , description]) => `${kind}: ${description}`;

function sentence(spans, pattern) {
  const pieces = withHits(spans.map(([text]) => text), pattern);
  return spans.flatMap(([, isTerm, isWrong, gloss], place) => {
    if (!isTerm) return pieces[place];
    const glossed = gloss ? [html("small", {}, " (", ...hitsIn(gloss, pattern), ")")] : [];
    return html("mark", isWrong ? { class: "wrong" } : {}, ...pieces[place], ...glossed);
  });
}

function errorsShown(errors, pattern) {
  const listed = errors.map(described).join("; ");
  return listed ? [html("div", { class: "note errors" }, ...hitsIn(listed, pattern))] : [];
}
