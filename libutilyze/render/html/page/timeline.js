// The timeline: a group of strips for each GPU and for each trace's host threads.

const STRIP_GAP = 4;
const FIRST_STRIPS = 5;  // Streams or threads; the less busy ones wait behind a button.

const rangeHues = new Map();

function labelColour(activity, text, kernel) {
  if (activity === 'kernel' && kernel != null) {
    return kernelColour(kernel);
  }
  if (activity === 'range') {
    // Numbers are left out, so that "step 1" and "step 2" look alike.
    const family = text.replace(/\d/g, '');
    if (!rangeHues.has(family)) {
      rangeHues.set(family, (215 + 137 * rangeHues.size) % 360);
    }
    return `hsl(${rangeHues.get(family)} 24% 47%)`;
  }
  return {
    migration: '#c9569d',
    pause: '#a33f3f',
    mark: '#d9772b',
    computing: '#3b7dd8',
    communicating: '#a35bc0',
  }[activity] ??
      '#77808c';
}

function rowTitle(row, data) {
  if (row.kind === 'rank') {
    return data.traces[row.owner];
  }
  if (row.kind === 'migrations' || row.kind === 'pauses') {
    return row.kind === 'pauses' ? 'Not recorded' : 'Migrations';
  }
  if (row.number == null) {
    return `Other ${row.kind}s`;
  }
  const shared = data.rows.some(other => {
    return other.kind === row.kind && other.owner === row.owner && other.trace != null &&
        other.trace !== row.trace;
  });
  const title = `${row.kind === 'stream' ? 'Stream' : 'Thread'} ${row.number}`;
  return shared ? `${title} · ${data.traces[row.trace]}` : title;
}

/** A panel of strips that can be folded away: one GPU's, or one trace's on the host. */
class TimelineGroup {
  constructor(chart, title, events, counters, isOpen) {
    const isMany = strip => strip.kind === 'stream' || strip.kind === 'thread';
    const many = events.filter(isMany);
    const busiest = [...many].sort((a, b) => b.busy - a.busy).slice(0, FIRST_STRIPS);
    const rest = [...events.filter(strip => !isMany(strip)), ...counters];
    this.events = events;
    this.strips = [...many.filter(strip => busiest.includes(strip)), ...rest];
    const showAll = () => {
      this.strips = [...many, ...rest];
      this.more.remove();
      chart.redraw();
    };
    this.more = many.length > FIRST_STRIPS &&
        button(`Show ${counted(many.length - FIRST_STRIPS, 'more ' + many[0].kind)}`, showAll);
    this.node = el('details', el('summary', title), chart.addPanel(title, this), this.more);
    Object.assign(this.node, {open: isOpen, ontoggle: () => chart.redraw()});
  }

  get height() {
    return this.strips.reduce((sum, strip) => sum + strip.height + STRIP_GAP, 0);
  }

  get stops() {
    let bottom = 0;
    return this.strips.flatMap(strip => {
      const top = bottom;
      bottom += strip.height + STRIP_GAP;
      return strip.stops.map(y => top + y);
    });
  }

  draw(context, view) {
    for (const strip of this.strips) {
      context.fillStyle = view.colours.faint;
      drawText(context, strip.title, -GUTTER, Math.min(strip.height, 32) / 2, GUTTER - 10);
      strip.draw(context, view);
      context.translate(0, strip.height + STRIP_GAP);
    }
  }

  describe(time, y, step) {
    for (const strip of this.strips) {
      if (y >= 0 && y < strip.height) {
        return strip.describe(time, y, step);
      }
      y -= strip.height + STRIP_GAP;
    }
    return null;
  }

  reveal(strip) {
    this.node.open = true;
    if (!this.strips.includes(strip)) {
      this.more.click();
    }
  }
}

/**
 * Brings the kernel's bar that is nearest to the middle of the view into sight, and returns the
 * group that has it. There is none if all its launches are merged into other kernels' bars.
 */
function revealKernel(chart, groups, kernel) {
  const middle = (chart.from + chart.until) / 2;
  let nearest = null;
  for (const group of groups) {
    for (const strip of group.events) {
      for (const {start, end} of strip.barsOf(kernel)) {
        const distance = Math.max(0, start - middle, middle - end);
        if (!nearest || distance < nearest.distance) {
          nearest = {group, strip, start, end, distance};
        }
      }
    }
  }
  if (nearest) {
    nearest.group.reveal(nearest.strip);
    chart.reveal(nearest.start, nearest.end);
  }
  return nearest?.group;
}

function timelineNotes(data, page, devicesLeftOut) {
  return [
    'Time counts from the first work. Where events are too close to draw, a bar is as high as ' +
        'the share of the time that they fill.',
    data.series.some(series => series.is_share) &&
        'Counters run from 0 to 100% of peak; hatching means not measured.',
    data.grain > 0 &&
        `To keep this file small, events within ${duration(data.grain)} are merged and take the ` +
            'colour of the longest. A report on a shorter window, or an export, has each one.',
    data.counter_grain > 0 && `Counters are averaged over up to ${duration(data.counter_grain)}.`,
    page.selection && 'Filters other than devices and time do not apply here.',
    devicesLeftOut > 0 && `${counted(devicesLeftOut, 'more GPU')} not shown.`,
    data.traces_left_out && 'The ranges and pauses of later traces are not shown.',
    data.series_left_out && 'Some counters are not shown.',
  ].filter(Boolean)
      .join(' ');
}

/**
 * Gives the section's `node`, `highlight(kernel)`, which takes a position in the report, and
 * `showPeriod(start, end)`.
 */
function timelineSection(data, page) {
  if (data.too_large) {
    return {node: section('timeline', 'Timeline', el('p.note', 'It is too large for this page.'))};
  }
  const chart = new Chart(data.from, data.until);
  const labels = data.labels.map(([activity, text, kernel]) => {
    // The table's name for a kernel tells it from its namesakes.
    text = page.kernels[kernel]?.short_name || text;
    return {activity, text, kernel, colour: labelColour(activity, text, kernel)};
  });
  const isOnGpu = row => row.kind === 'stream' || row.kind === 'migrations';
  const owners = rows => [...new Set(rows.map(row => row.owner))].sort((a, b) => a - b);
  const stripsOf = (rows, owner) =>
      rows.filter(row => row.owner === owner)
          .map(row => new EventStrip(rowTitle(row, data), row, labels));

  const rankStrips = data.rows.filter(row => row.kind === 'rank')
                         .map(row => new EventStrip(rowTitle(row, data), row, labels))
                         .sort((a, b) => a.title.localeCompare(b.title, 'en', {numeric: true}));
  const ranks =
      rankStrips.length > 0 ? [new TimelineGroup(chart, 'Ranks', rankStrips, [], true)] : [];
  const hostRows = data.rows.filter(row => !isOnGpu(row) && row.kind !== 'rank');
  const hosts = owners(hostRows).map((trace, position) => {
    const strips = stripsOf(hostRows, trace);
    const rangesTitle = page.amd_only ? 'Ranges' : 'NVTX ranges';
    const title = (strips.some(strip => strip.kind === 'thread') ? rangesTitle : 'Pauses') +
        (data.traces.length > 1 ? ' · ' + data.traces[trace] : '');
    return new TimelineGroup(chart, title, strips, [], position < 2);
  });
  const gpuRows = data.rows.filter(isOnGpu);
  const shown = owners(gpuRows);
  const gpus = shown.map((id, position) => {
    const counters = data.series.filter(series => series.device === id)
                         .map(series => new CounterStrip(series))
                         .sort((a, b) => a.order - b.order);
    const traces = new Set(gpuRows.filter(row => row.owner === id).map(row => row.trace));
    const title = deviceName(page.gpus.find(gpu => gpu.id === id) ?? {id}) +
        (ranks.length > 0 && traces.size === 1 ? ' · ' + data.traces[[...traces][0]] : '');
    return new TimelineGroup(chart, title, stripsOf(gpuRows, id), counters, position < 2);
  });

  const chosen = el('p.chosen');
  const highlight = kernel => {
    const isChosen = kernel != null;
    const group = isChosen && revealKernel(chart, gpus, kernel);
    labels.forEach(label => {
      label.isDim = Boolean(group) && label.activity !== 'range' && label.kernel !== kernel;
    });
    fill(chosen, isChosen && [
      el('b', page.kernels[kernel].short_name),
      !group &&
          ' has no bar of its own here. A report on a shorter window, or an export, shows it.',
      ' ',
      button('Show all kernels', () => highlight(null)),
    ]);
    chart.redraw();
    if (isChosen) {
      node.scrollIntoView();
      // The group has its height once it is drawn.
      requestAnimationFrame(() => group?.node.scrollIntoView({block: 'nearest'}));
    }
  };
  const leftOut = page.gpus.filter(({id}) => !shown.includes(id)).length;
  const node = section(
      'timeline', 'Timeline', chosen,
      el('div.chart', chart.axis, [...ranks, ...gpus, ...hosts].map(group => group.node)),
      el('p.note', timelineNotes(data, page, leftOut)));
  addToolbar(node, chart.toolbar);
  const showPeriod = (start, end) => {
    const margin = (end - start) / 20;
    chart.show(start - margin, end + margin);
    node.scrollIntoView();
  };
  return {node, highlight, showPeriod};
}
