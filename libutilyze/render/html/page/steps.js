// The steady state: the table of loops, and a chart of their step times that leads to the timeline.

/** `show(start, end)` brings a period into the timeline, and is missing if there is none. */
function stepChart(
    {device, kind, median_ns: median, is_every_step: isEveryStep, bars}, several, show) {
  // One checkpoint must not flatten all other steps, so the longest bars are cut short.
  const top = Math.min(Math.max(median, ...bars.map(bar => bar[2])), 3 * median) || 1;
  const nodes = bars.map(([, , length, state]) => {
    const bar = styled(el('i.' + state), {height: Math.min(100, 100 * length / top) + '%'});
    bar.classList.toggle('cut', length > top);
    return el('div', bar);
  });
  const line = styled(el('hr'), {bottom: 100 * median / top + '%'});
  const chart = Object.assign(
      el('div.step-chart', nodes, line),
      {tabIndex: 0, role: 'img', ariaLabel: `Time of each ${kind}`});
  let current = 0;
  const point = position => {
    nodes[current].classList.remove('current');
    current = Math.max(0, Math.min(bars.length - 1, position));
    nodes[current].classList.add('current');
    const [number, , length, state] = bars[current];
    const {left, bottom} = nodes[current].getBoundingClientRect();
    tooltip.show(
        {clientX: left, clientY: bottom - 10},
        [`${kind} ${number}: ${duration(length)}`, words(state)]);
  };
  const open = () => {
    const [, start, length] = bars[current];
    tooltip.hide();
    show?.(start, start + length);
  };
  nodes.forEach((node, position) => {
    node.onpointerenter = () => point(position);
    node.onclick = () => {
      point(position);
      open();
    };
  });
  chart.onpointerleave = chart.onblur = () => tooltip.hide();
  onKeys(
      chart,
      {ArrowLeft: () => point(current - 1), ArrowRight: () => point(current + 1), Enter: open});
  const caption = [
    several && `GPU ${device}: `,
    isEveryStep ? `Each bar is one ${kind}.` : `Each bar is the longest ${kind} of several.`,
    ` The line is the median, ${duration(median)}.`,
    show && ' Choose a bar to see it in the timeline.',
  ];
  return el('div', chart, el('p.note', caption));
}

function stepsSection({tables, rows, step_charts: charts, gpus}, show) {
  if (!tables.steps) {
    return null;
  }
  const {title, columns, notes} = tables.steps;
  const table = new Table(columns, rows.steps.map(cells => ({cells})));
  return section(
      'steps', title,
      el('div.first', el('div', table.node, notes.map(note => el('p.note', note))),
         el('div', charts.map(chart => stepChart(chart, gpus.length > 1, show)))));
}
