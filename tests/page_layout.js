// What is wrong with the layout of the visible page: a list of sentences, empty when all is well.
() => {
  const faults = [];
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const image of document.images) {
    if (!image.naturalWidth) faults.push(`the image "${image.alt}" did not load`);
  }
  // A line's box is taller than its ink, and neighbouring lines share that slack.
  const ink = (text) => {
    const box = text.getBoundingClientRect();
    const upright = /rotate\(-90/.test(text.getAttribute("transform") || "");
    const [dx, dy] = upright ? [box.width * 0.15, 0] : [0, box.height * 0.15];
    return {left: box.left + dx, right: box.right - dx, top: box.top + dy, bottom: box.bottom - dy};
  };
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
  const within = (a, b) =>
    a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect();
    if (!frame.width) continue;
    const texts = [...svg.querySelectorAll("text")].map((text) => [text.textContent, ink(text)]);
    const boxes = [...svg.querySelectorAll("rect[stroke]")].map((box) => box.getBoundingClientRect());
    texts.forEach(([words, at], index) => {
      if (!within(at, frame)) faults.push(`"${words}" is clipped`);
      if (boxes.some((box) => meet(at, box) && !within(at, box))) {
        faults.push(`"${words}" crosses the edge of a box`);
      }
      for (const [others, there] of texts.slice(0, index)) {
        if (meet(at, there)) faults.push(`"${words}" overlaps "${others}"`);
      }
    });
  }
  return faults;
}
