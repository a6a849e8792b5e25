// The table of kernels, each of which opens to show the kernel in full.

function kernelInFull({facts, tables, roofline, point}) {
  const parts = tables.map(({columns, rows, notes}) => {
    const table = new Table(columns, rows.map(cells => ({cells})), {page: 64});
    return el('div', rows.length > 0 && table.node, notes.map(note => el('p.note', note)));
  });
  return [
    facts.map(fact => el('p.fact', fact)),
    el('div.in-full', parts,
       roofline && el('div', point && rooflineChart(point, roofline), el('p.note', roofline))),
  ];
}

function kernelDetails(kernel, shapeColumns, showInTimeline) {
  const leftOut = kernel.shape_count - kernel.shapes.length;
  return [
    el('code.full', kernel.name),
    el('p.note', kernel.facts,
       leftOut > 0 && ` · ${counted(leftOut, 'shape')} left out of this page`, ' ',
       showInTimeline && button('Show in the timeline', showInTimeline)),
    kernel.shapes.length > 0 && new Table(shapeColumns, kernel.shapes, {page: 8}).node,
    kernel.detail ? kernelInFull(kernel.detail) :
                    el('p.note', 'This page has only its first kernels in full; --name opens any.'),
  ];
}

function kernelSearch(kernels, table) {
  const search = Object.assign(el('input'), {
    type: 'search',
    placeholder: `Search ${counted(kernels.length, 'kernel')}`,
    ariaLabel: 'Search kernels',
  });
  search.oninput = () => {
    const terms = search.value.toLowerCase().split(/\s+/);
    table.filter(({name, mangled_name: mangled, cells}) => {
      const texts = cells.filter(cell => cell && cell[1] == null).map(([text]) => text);
      const text = [name, mangled, ...texts].join(' ').toLowerCase();
      return terms.every(term => text.includes(term));
    });
  };
  return search;
}

/** `highlight` is the timeline's, if there is one. */
function kernelsSection({kernels, kernel_columns: columns, shape_columns: shapes}, highlight) {
  const positions = new Map(kernels.map((kernel, position) => [kernel, position]));
  const table = new Table(columns, kernels, {
    page: 20,
    prefix: kernel => swatch(kernelColour(positions.get(kernel))),
    expand: kernel =>
        kernelDetails(kernel, shapes, highlight && (() => highlight(positions.get(kernel)))),
  });
  const hasCounters = kernels.some(({cells}) => cells.some(isCounter));
  const key = [
    ['50±2', 'sampled, with its 95% interval'], ['=49.9', 'exact'],
    ['≤50', 'the most that the launch allows'], [UNKNOWN, 'unknown'],
    ['~', 'not told apart from its neighbours']
  ].map(([mark, meaning]) => el('span', el('b', mark), ' ' + meaning));
  const node = section(
      'kernels', 'Kernels', table.node,
      hasCounters ? el('p.key', 'Counters are percent of peak:', key) :
                    el('p.note', 'No counters are known for these kernels.'));
  addToolbar(node, el('div.toolbar', kernelSearch(kernels, table)));
  return node;
}
