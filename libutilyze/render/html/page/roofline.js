// A kernel's place under the roofs of memory and compute. kernel_detail.h describes the point.

function svg(tag, attributes, ...children) {
  const node = document.createElementNS('http://www.w3.org/2000/svg', tag);
  Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
  node.append(...nodesOf(children));
  return node;
}

function rooflineChart({intensity, use, unit, doublings}, description) {
  const [left, top, width, height] = [40, 22, 300, 140];
  const x = across => left + width * (across + doublings) / (2 * doublings);
  const y = up => top - height * up / doublings;
  const label = (text, atX, atY, anchor) =>
      svg('text', {x: atX, y: atY, 'text-anchor': anchor}, text);
  const ticks = [-doublings, -doublings / 2, 0, doublings / 2, doublings];
  const times = across => across < 0 ? `1/${2 ** -across}` : String(2 ** across);
  return svg(
      'svg', {class: 'roofline', viewBox: '0 0 360 196', role: 'img', 'aria-label': description},
      svg('path', {class: 'axes', d: `M${left} ${top}v${height}h${width}`}),
      svg('path', {class: 'roof', d: `M${left} ${y(-doublings)}L${x(0)} ${top}H${x(doublings)}`}),
      ticks.map(
          across =>
              label(across ? times(across) : 'ridge', x(across), top + height + 14, 'middle')),
      ticks.filter(up => up <= 0)
          .map(up => label(Math.round(100 * 2 ** up), left - 6, y(up) + 4, 'end')),
      label(`${unit}, % of peak`, 0, 10, 'start'),
      label('Intensity, relative to the ridge', x(0), top + height + 30, 'middle'),
      svg('circle', {cx: x(intensity), cy: y(use), r: 5}));
}
