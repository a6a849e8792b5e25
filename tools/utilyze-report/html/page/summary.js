// The first screen: where each GPU's time went, and the findings.

/** The parts of a device's span, each as [class, title, nanoseconds, mark]. */
function timeParts({time, busy_ns: busy, idle_ns: idle}) {
  if (!time) {
    return [['kernels', 'Busy', busy, ''], ['idle', 'Idle', idle, '']];
  }
  const isBound = time.source === 'bound';
  const kernels = time.sms_at_work_ns == null ? [['kernels', 'Kernels', time.kernels_ns, '']] : [
    [isBound ? 'work.bound' : 'work', 'SMs at work', time.sms_at_work_ns, isBound ? '≤' : ''],
    ['empty', 'SMs empty during kernels', time.sms_empty_ns, isBound ? '≥' : ''],
  ];
  return [
    ...kernels,
    ['communication', 'Communication only', time.communication_only_ns, ''],
    ['copies', 'Copies only', time.copies_only_ns, ''],
    ['idle', 'Idle', time.idle_ns, ''],
  ];
}

function timeBar(device) {
  return el(
      'div.split', timeParts(device).filter(([, , ns]) => ns > 0).map(([kind, title, ns, mark]) => {
        const share = 100 * ns / device.span_ns;
        const part = el('div.' + kind, share >= 9 && mark + share.toFixed(0) + '%');
        return titled(
            styled(part, {width: share + '%'}),
            `${title}: ${mark}${percent(share)}, ${duration(ns)}`);
      }));
}

function tile(value, title, hint) {
  return titled(el('div.tile', el('b', value), el('span', title)), hint);
}

function deviceTiles(device) {
  const counterTile = (value, title, hint) => {
    return tile(
        value ? marked(value) + '%' : UNKNOWN, title, `${hint} (${value?.source ?? 'unknown'})`);
  };
  return el(
      'div.tiles',
      tile(percent(device.busy_pct), 'Busy', 'Anything ran: what nvidia-smi calls utilisation'),
      counterTile(device.sm_active, ...METRICS.get('sm_active')),
      counterTile(device.compute_sol, 'Compute', 'Share of the compute speed of light'),
      counterTile(device.memory_sol, 'Memory', 'Share of the memory speed of light'));
}

function ceilingLine({ceiling}) {
  return ceiling &&
      el('p.ceiling', 'Ceiling: ', el('b', ceiling.speedup.toFixed(2) + '× as fast'),
         `, in ${duration(ceiling.least_ns)} `,
         el('span.note', `(estimate, from ${sourceWords(ceiling.source)})`));
}

function sourceWords(source) {
  return {sampled: 'sampled counters', exact: 'exact counters', bound: 'launch geometry'}[source] ??
      words(source);
}

function deviceSummary(device) {
  const legend = timeParts(device).filter(([, , ns]) => ns > 0).map(([kind, title, ns, mark]) => {
    return el(
        'tr', el('td', el('i.swatch.' + kind), title), el('td.number', mark + duration(ns)),
        el('td.number', el('b', mark + percent(100 * ns / device.span_ns))));
  });
  const source = device.time?.source;
  return [
    el('h3', deviceName(device),
       el('span.note', ` ${duration(device.span_ns)} · ${counted(device.kernel_count, 'kernel')}`,
          source && ` · SMs from ${sourceWords(source)}`)),
    timeBar(device),
    el('table.legend', legend),
    deviceTiles(device),
    ceilingLine(device),
  ];
}

/** A bar each, under one key. */
function devicesSummary(devices) {
  const MOST_BARS = 16;
  const parts = devices.flatMap(timeParts).filter(([, , ns]) => ns > 0);
  const key = new Map(parts.map(([kind, title, , mark]) => {
    return [kind, title + ({'≤': ', at most', '≥': ', at least'}[mark] ?? '')];
  }));
  return [
    el('div.bars',
       devices.slice(0, MOST_BARS)
           .map(
               device =>
                   [titled(el('span', `GPU ${device.id}`), deviceName(device)), timeBar(device),
                    el('span.note', duration(device.span_ns))])),
    el('p.key', [...key].map(([kind, title]) => el('span', el('i.swatch.' + kind), title))),
    devices.length > MOST_BARS && el('p.note', 'The rest are under Devices.'),
  ];
}

function timeSection(report) {
  const devices = report.devices.filter(device => device.span_ns > 0);
  let content = el('p.note', 'No GPU work was recorded.');
  if (devices.length > 0) {
    content = devices.length === 1 ? deviceSummary(devices[0]) : devicesSummary(devices);
  }
  return section('time', 'Where the time went', content);
}

function findingItem(finding, position) {
  const stake =
      [duration(finding.cost_ns), finding.share_pct != null && ' · ' + percent(finding.share_pct)];
  const item =
      el('details.finding',
         el('summary',
            el('span.head', el('code', finding.id), el('span.note', finding.source),
               titled(el('b', stake), 'Time at stake'), meter(finding.share_pct ?? 0, 'stake')),
            finding.message),
         el('ul', (finding.evidence ?? []).map(line => el('li', line))),
         finding.next_step && el('p.next', el('b', 'Next: '), finding.next_step));
  return Object.assign(item, {open: position === 0});
}

function findingsSection({findings, unchecked = []}) {
  return section(
      'findings', 'Findings',
      findings.length > 0 ? findings.map(findingItem) :
                            el('p', 'Nothing that was checked stands out.'),
      unchecked.length > 0 &&
          el('details.note',
             el('summary', 'Not checked: ' + unchecked.map(({id}) => id).join(', ')),
             el('ul', unchecked.map(({id, reason}) => el('li', `${id}: ${reason}`)))));
}

function banners({report, warning}) {
  const ranks = report.missing_ranks ?? [];
  return [
    warning && el('p.banner.warning', warning.replaceAll('\n', ' ')),
    ranks.length > 0 &&
        el('p.banner.warning', `No trace of ${counted(ranks.length, 'rank')}: `,
           ranks.slice(0, 20).join(', '), ranks.length > 20 && ', …'),
    report.selection && el('p.banner', 'Selection: ' + report.selection),
  ];
}
