const PANEL = { width: 440, height: 170 };
const CHART = { left: 56, top: 34, width: 360, height: 105 };

const text = (x, y, content, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${content.replaceAll('&', '&amp;').replaceAll('<', '&lt;')}</text>`;

/** Every axis starts at zero, so a flat line is flat in proportion. */
function panel({ name, points, verdict }, index, minutes) {
  const { width, height } = CHART;
  const top = Math.ceil(Math.max(1, ...points.map(({ value }) => value)) * 1.1);
  const line = points.map(
    ({ minute, value }) =>
      `${((minute / minutes) * width).toFixed(1)},${((1 - value / top) * height).toFixed(1)}`,
  );
  const x = (index % 2) * PANEL.width + CHART.left;
  const y = Math.floor(index / 2) * PANEL.height + CHART.top;
  const end = 'text-anchor="end"';
  return `<g transform="translate(${x} ${y})">
${text(0, -10, name, 'font-weight="bold"')}${text(width, -10, verdict, end)}
${text(-6, 10, `${top}`, end)}${text(-6, height, '0', end)}${text(width, height + 16, `${minutes} min`, end)}
<path d="M0 0V${height}H${width}" fill="none" stroke="#bbb"/>
<polyline points="${line.join(' ')}" fill="none" stroke="${verdict === 'level' ? '#2563eb' : '#dc2626'}" stroke-width="1.5"/>
</g>`;
}

export function plot(gauges, minutes, captions) {
  const bottom = Math.ceil(gauges.length / 2) * PANEL.height;
  const size = `width="${PANEL.width * 2}" height="${bottom + (captions.length + 1) * 18}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="12" fill="#222">
<rect ${size} fill="#fff"/>
${gauges.map((gauge, index) => panel(gauge, index, minutes)).join('\n')}
${captions.map((caption, index) => text(CHART.left, bottom + (index + 1) * 18, caption)).join('\n')}
</svg>
`;
}
