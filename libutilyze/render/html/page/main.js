// Puts the page together from whatever data it was given.

function reportSections(page, timelineData, memory) {
  const timeline = timelineData && timelineSection(timelineData, page);
  return [
    banners(page),
    stepsSection(page, timeline?.showPeriod),
    el('div.first', timeSection(page), findingsSection(page)),
    lateSection(page),
    courseSection(page),
    flameSection(page),
    timeline?.node,
    page.kernels.length > 0 && kernelsSection(page, timeline?.highlight),
    tableSections(page),
    memory,
    caveatsSection(page),
  ];
}

function fillNavigation() {
  const links = [...document.querySelectorAll('main > section[id]:not(#steps)')].map(node => {
    return Object.assign(el('a', node.querySelector('h2').textContent), {href: '#' + node.id});
  });
  fill(document.querySelector('nav'), links, button('◐', () => theme.toggle(), 'Light or dark'));
}

async function start() {
  theme.set(theme.system.matches);
  theme.system.onchange = event => theme.set(event.matches);
  tooltip.install();
  document.querySelectorAll('table.given').forEach(adoptTable);
  const page = JSON.parse(document.getElementById('report-data')?.textContent ?? 'null');
  page?.metrics.forEach(({key, label}) => METRICS.set(key, label));
  const [timeline, memoryData] = await Promise.all([unpack('timeline'), unpack('memory')]);
  const memory = memoryData && memorySection(memoryData);
  const sections = page ? reportSections(page, timeline, memory) : [memory];
  const warning = document.querySelector('.banner');
  document.querySelector('main').prepend(...nodesOf([warning, sections]));
  fillNavigation();
}

start().then(() => document.body.dataset.state = 'ready', error => {
  document.querySelector('main').prepend(
      el('p.banner.warning', `This page cannot be drawn: ${error}`));
  document.body.dataset.state = 'failed';
  throw error;
});
