import 'uplot/dist/uPlot.min.css';
import uPlot from 'uplot';
import { formatCompact } from './format.ts';
import type { Tone } from './tones.ts';

export interface PlotOptions {
  /** Unix milliseconds, ascending. */
  times: number[];
  /** Drawn in array order, so put the tallest bars first. */
  series: { label: string; tone: Tone; values: (number | null)[] }[];
  kind?: 'bars' | 'lines';
  /** By default, values are formatted as counts. */
  format?: (value: number) => string;
}

const INTEGER_STEPS = Array.from({ length: 12 }, (_, exponent) =>
  [1, 2, 5].map((step) => step * 10 ** exponent),
).flat();

/** A uPlot chart that uses the console's color tokens. */
export class Plot {
  #chart: uPlot | undefined;
  #configKey = '';

  constructor(private readonly element: HTMLElement) {}

  /** If only the data changed, the chart is updated in place, which preserves the cursor position. */
  draw(options: PlotOptions, size: { width: number; height: number }, isDark: boolean): void {
    const data: uPlot.AlignedData = [options.times, ...options.series.map(({ values }) => values)];
    const configKey = JSON.stringify([size, isDark, options.kind, options.series.map(({ label }) => label)]);
    if (configKey === this.#configKey) return this.#chart?.setData(data);
    this.#configKey = configKey;
    this.destroy();
    this.#chart = new uPlot({ ...size, ...this.#buildOptions(options) }, data, this.element);
  }

  destroy(): void {
    this.#chart?.destroy();
  }

  #buildOptions({ series, kind = 'bars', format }: PlotOptions): Omit<uPlot.Options, 'width' | 'height'> {
    const formatValue = format ?? formatCompact;
    const axis = {
      stroke: this.#resolveColor('muted'),
      font: '11px Inter, sans-serif',
      ticks: { show: false },
    };
    const getHalfStep = ({ data: [times] }: uPlot) =>
      kind === 'bars' ? ((times[1] ?? 0) - (times[0] ?? 0)) / 2 : 0;
    return {
      ms: 1,
      cursor: { y: false, drag: { x: false }, points: { show: false } },
      scales: {
        x: {
          range: (chart, min, max) => [
            min - Math.abs(getHalfStep(chart)),
            max + Math.abs(getHalfStep(chart)),
          ],
        },
        y: { range: (_chart, _min, max) => [0, max > 0 ? max * 1.1 : 1] },
      },
      axes: [
        { ...axis, grid: { show: false }, size: 36, space: 70 },
        {
          ...axis,
          grid: { stroke: this.#resolveColor('line'), width: 1 },
          size: 56,
          values: (_chart, ticks) => ticks.map(formatValue),
          ...(!format && { incrs: INTEGER_STEPS }),
        },
      ],
      series: [
        {},
        ...series.map(({ label, tone }): uPlot.Series => {
          const color = this.#resolveColor(tone);
          const shape =
            kind === 'bars'
              ? { paths: uPlot.paths.bars?.({ size: [0.7, 28], radius: 0.15 }), fill: color, width: 0 }
              : { stroke: color, width: 1.5 };
          return {
            label,
            ...shape,
            // A value between two nulls has no line segment, so only its point is visible.
            points: { show: kind === 'lines', size: 4, fill: color },
            value: (_chart, value) => (value === null ? '–' : formatValue(value)),
          };
        }),
      ],
    };
  }

  /** A canvas cannot use CSS variables, so `token` is resolved through the element's computed style. */
  #resolveColor(token: string): string {
    this.element.style.color = `var(--${token})`;
    return getComputedStyle(this.element).color;
  }
}
