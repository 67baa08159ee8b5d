import type { Figure } from './arena.ts';

const RUNTIMES = ['module', 'script'];

/** Every figure of one match, as rows of a Markdown table. */
export const DETAIL_HEADING =
  '| Workload | Batch | Contender | Wall ms | CPU ms | Requests | Peak MB | Bundle KB |\n|---|--:|---|--:|--:|--:|--:|--:|';

export function detailRows(figures: Figure[]): string {
  return figures.map((figure) => `| ${Object.values(figure).join(' | ')} |`).join('\n');
}

/** How many times faster than each peer the two runtimes are. */
export function ratioTable(matches: Figure[][]): string {
  const peers = [...new Set(matches.flat().map(({ contender }) => contender))].filter(
    (name) => !RUNTIMES.includes(name),
  );
  const rows = matches.map((figures) => {
    const wall = (name: string) => figures.find(({ contender }) => contender === name)?.wallMs ?? NaN;
    const ratios = (peer: string) =>
      wall(peer) >= 0 ? RUNTIMES.map((runtime) => short(wall(peer) / wall(runtime))).join(' / ') : '';
    return [figures[0]!.workload, figures[0]!.batch, RUNTIMES.map(wall).join(' / '), ...peers.map(ratios)];
  });
  const heading = ['Workload', 'Batch', 'Our ms', ...peers];
  return [heading, heading.map((_, column) => (column ? '--:' : '---')), ...rows]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n');
}

function short(ratio: number) {
  return ratio.toFixed(ratio >= 10 ? 0 : ratio >= 2 ? 1 : 2);
}

/** A bar for each contender's wall time, in a group for each match. */
export function chart(matches: Figure[][]): string {
  const [left, width, row] = [150, 500, 22];
  const longest = Math.max(...matches.flat().map(({ wallMs }) => wallMs));
  let y = 0;
  const marks = matches.flatMap((figures) => [
    `<text x="12" y="${(y += row + 8)}" font-weight="bold">${figures[0]!.workload}: ms per batch of ${figures[0]!.batch}, on loopback (shorter is better)</text>`,
    ...figures
      .toSorted((a, b) => a.wallMs - b.wallMs)
      .map(({ contender, wallMs }) => {
        const [ours, length] = [RUNTIMES.includes(contender), Math.round((wallMs / longest) * width)];
        return `<text x="${left - 8}" y="${(y += row)}" text-anchor="end">${ours ? `tablewake ${contender}` : contender}</text>
<rect x="${left}" y="${y - 13}" width="${length}" height="16" fill="${ours ? '#0b7285' : '#adb5bd'}"/>
<text x="${left + length + 6}" y="${y}">${Math.round(wallMs)}</text>`;
      }),
  ]);
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${left + width + 60}" height="${y + 16}" font-family="sans-serif" font-size="13" fill="#212529">
<rect width="100%" height="100%" fill="#fff"/>
${marks.join('\n')}
</svg>
`;
}
