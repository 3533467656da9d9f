// Added to a report, this does what a reader would. A step that fails leaves an error on the console.
addEventListener("load", () => {
  const expect = (holds, what) => { if (!holds) throw new Error(what); };
  const shown = () => [...document.querySelectorAll(".finding")].filter((each) => each.checkVisibility());
  const choose = (id, value) => {
    const control = document.getElementById(id);
    control.value = value;
    control.dispatchEvent(new Event("input", { bubbles: true }));
  };

  const all = shown().length;
  choose("target", "0");
  expect(shown().length > 0 && shown().length < all, "the target filter leaves some findings");
  expect(shown().every((each) => each.dataset.target === "0"), "it leaves only that target's");
  const [finding] = shown();
  choose("target", "");
  choose("family", finding.dataset.family);
  expect(shown().includes(finding) && shown().length < all, "the family filter leaves some findings");

  const listing = finding.querySelector(".listing");
  expect(!listing.checkVisibility(), "a finding starts closed");
  finding.querySelector("summary").click();
  expect(listing.checkVisibility() && listing.textContent.includes("OpStore"), "it opens to its listing");
  expect(finding.querySelector("a[href$='reduced.case']"), "it links to its repro");

  expect(!document.querySelector("img"), "markup in a name stays text");
  expect(performance.getEntriesByType("resource").length === 0, "the page loads nothing");
  console.log("the page works");
});
