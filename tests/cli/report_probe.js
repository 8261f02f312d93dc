// Appended to a run's page by test_report_browser.py, which reads the output element that it leaves.
{
  const all = (selector) => [...document.querySelectorAll(selector)];

  // Sends an event to whatever is on top at an element's middle, or `offset` pixels to the right of it.
  const point = (type, element, offset = 0) => {
    element.scrollIntoView({ block: "center" });
    const box = element.getBoundingClientRect();
    const [clientX, clientY] = [box.x + box.width / 2 + offset, box.y + box.height / 2];
    document.elementFromPoint(clientX, clientY).dispatchEvent(new PointerEvent(type, { clientX, clientY, bubbles: true }));
  };

  const tipOver = (element, offset) => {
    point("pointermove", element, offset);
    const shown = document.getElementById("tip");
    return shown.offsetWidth > 0 ? shown.textContent : null;
  };

  const view = () => {
    const edge = all(".edge").find((each) => each.dataset.tip.startsWith("gpu0 to nvswitch0"));
    const shown = all(".waterfall").filter((chart) => chart.getBoundingClientRect().width > 0);
    return {
      totals: shown.map((chart) => tipOver(chart.lastElementChild)),
      edgeTip: tipOver(edge),
      edgeColour: edge.getAttribute("stroke"),
    };
  };

  const seen = {
    texts: [document.title, all("h1")[0].textContent, all(".subtitle")[0].textContent],
    strangers: all("img, dd *").length,
    pointTip: tipOver(all(".point")[0], 10),
    headingTip: tipOver(all("h1")[0]),
    beforeClick: view(),
  };
  point("pointermove", all("[data-cell]")[0]);
  seen.litEdges = all(".edge").filter((edge) => getComputedStyle(edge).opacity === "1").length;
  point("click", all(".point")[0]);
  seen.afterClick = view();
  document.body.appendChild(document.createElement("output")).textContent = JSON.stringify(seen);
}
