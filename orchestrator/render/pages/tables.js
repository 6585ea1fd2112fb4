// In CSS pixels: A4, less the margins of style.css. Letter is wider.
const PRINTED_WIDTH = 675;

addEventListener("click", async ({ target }) => {
  if (!target.matches("[data-copy]")) return;
  const outcome = target.parentElement.querySelector("output");
  try {
    await navigator.clipboard.writeText(target.dataset.copy);
    outcome.textContent = "Copied, with its notes and warnings.";
  } catch {
    outcome.replaceChildren(html("textarea", { readonly: "", rows: 8 }, target.dataset.copy));
    outcome.firstChild.select();
  }
});

// A table that is wider than the paper is printed smaller.
addEventListener("beforeprint", () => {
  for (const table of document.querySelectorAll(".scroll table")) {
    table.style.cssText = `width: ${PRINTED_WIDTH}px`;
    table.style.cssText = `--fit: ${Math.min(1, PRINTED_WIDTH / (table.offsetWidth * 1.02))}`;
  }
});
