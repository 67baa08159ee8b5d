// The order of the layers, as oxlint rules. `npm run lint` applies them, and docs/architecture.md explains them.

/**
 * The parts of each folder, from the top down. A part may import only the parts on later lines, types included.
 * Parts that share a line may not import each other.
 */
export const LAYERS = {
  '': [['infra'], ['functions'], ['lib']],
  'lib/': [['cli'], ['local'], ['tooling'], ['runtimes'], ['engine'], ['io'], ['core']],
  'lib/local/': [['dev'], ['simulator'], ['aws']],
  'lib/tooling/': [['load'], ['traits'], ['check', 'bundle', 'data']],
  'lib/runtimes/': [
    ['script', 'module'],
    ['bindings', 'threads'],
  ],
  'lib/engine/': [['lifecycle', 'admin'], ['sources'], ['calls'], ['state']],
  'lib/io/': [['tables', 'http'], ['aws']],
};

/** What runs on AWS, or is meant for it, must work without local mode. */
const WITHOUT_LOCAL_MODE = ['infra/', 'functions/', 'lib/cli/operate/'];

function restriction(folder, forbidden) {
  const patterns = [
    {
      regex: `^\\.(.*/)(${forbidden.join('|')})/`,
      message: `${folder} may import only the layers below it. See layers.config.js.`,
    },
    {
      regex: '^(tablewake(/|$)|\\..*/index\\.ts$)',
      message: 'An entry point would bring in every layer. Import the file that has the name.',
    },
  ];
  return { files: [`${folder}**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
}

/** A later override replaces an earlier one, so each part's rule repeats what its parents forbid. */
function restrictionsIn(parent, inherited) {
  const lines = LAYERS[parent] ?? [];
  return lines.flatMap((line, depth) =>
    line.flatMap((part) => {
      const folder = `${parent}${part}/`;
      const notBelow = lines.slice(0, depth + 1).flat();
      const forbidden = [...inherited, ...notBelow.filter((other) => other !== part)];
      return [{ folder, forbidden }, ...restrictionsIn(folder, forbidden)];
    }),
  );
}

const layers = restrictionsIn('', []);
const awsOnly = WITHOUT_LOCAL_MODE.map((folder) => {
  const { forbidden } = layers.findLast((layer) => folder.startsWith(layer.folder));
  return { folder, forbidden: [...forbidden, 'local'] };
});

export default {
  plugins: ['import'],
  categories: { correctness: 'off' },
  // The example app imports the package by its name, as a user's would.
  ignorePatterns: ['infra/app.ts'],
  rules: { 'import/no-cycle': ['error', { ignoreTypes: false }] },
  overrides: [...layers, ...awsOnly]
    .filter(({ forbidden }) => forbidden.length > 0)
    .map(({ folder, forbidden }) => restriction(folder, forbidden)),
};
