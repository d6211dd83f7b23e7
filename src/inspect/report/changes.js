// The diff as a list with a filter.
const CHANGES_AT_ONCE = 50;

function showChanges(sections) {
  const changes = sections.flatMap(({ title, lines }) => {
    if (lines.length) add(byId("section"), "option", "", `${title} (${lines.length})`).value = title;
    return lines.map(([mark, text, detail]) => ({ title, mark, text, detail }));
  });
  if (!changes.length) return;
  const list = unhide("diff");
  let matches = [];

  // Only some of them are laid out at a time, so any number stays quick.
  const showMore = () => {
    for (const { mark, text, detail } of matches.slice(list.childElementCount).slice(0, CHANGES_AT_ONCE)) {
      const item = add(list, "li");
      add(item, "div", "", `${mark} ${text}`).dataset.mark = mark;
      if (detail) add(item, "div", "faint", detail);
    }
    byId("matches").textContent = `Showing ${list.childElementCount} of ${matches.length}.`;
    byId("more").hidden = list.childElementCount === matches.length;
  };
  const filter = () => {
    const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
    const holds = (change, word) => `${change.text} ${change.detail}`.toLowerCase().includes(word);
    const title = byId("section").value;
    matches = changes.filter((one) => (!title || one.title === title) && words.every((word) => holds(one, word)));
    list.replaceChildren();
    showMore();
  };
  byId("search").addEventListener("input", filter);
  byId("section").addEventListener("change", filter);
  byId("more").addEventListener("click", showMore);
  filter();
}
