// oxlint-disable-next-line typescript/no-explicit-any -- A template's JSON has no type worth writing down.
export type Json = any;

export interface Template {
  readonly Resources: Record<string, Json>;
  readonly Parameters?: Record<string, Json>;
}

export interface Names {
  ref(name: string): Json;
  attribute(name: string, attribute: string): Json;
}

/** Evaluates intrinsic functions. One that the rig does not know is an error, not a guess. */
export function resolve(value: Json, names: Names): Json {
  if (Array.isArray(value)) return value.map((each) => resolve(each, names));
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value).map(([key, each]) => [key, resolve(each, names)]);
  const [name, args] = entries[0] ?? [];
  if (name === 'Ref') return names.ref(args);
  if (name === 'Fn::GetAtt') return names.attribute(args[0], args[1]);
  if (name === 'Fn::Join') return args[1].join(args[0]);
  if (name === 'Fn::Split') return args[1].split(args[0]);
  if (name === 'Fn::Select') return args[1][args[0]];
  if (name === 'Fn::Sub') return args.replace(/\$\{(.+?)\}/g, (_, ref) => names.ref(ref));
  if (name?.startsWith('Fn::')) throw new Error(`The rig does not know ${name}.`);
  return Object.fromEntries(entries);
}

/**
 * The order of creation, whose reverse is the order of deletion. It is the worst that CloudFormation could
 * choose: a function's custom resource is created before, and deleted after, all that it does not depend on.
 */
export function creationOrder({ Resources }: Template): string[] {
  const order = new Set<string>();
  const visit = (id: string, trail: string[]) => {
    if (trail.includes(id)) throw new Error(`Circular dependency: ${[...trail, id].join(' > ')}`);
    if (order.has(id)) return;
    const { Properties = {}, DependsOn = [] } = Resources[id];
    const references = JSON.stringify(Properties).matchAll(/\{"(?:Ref":|Fn::GetAtt":\[)"(\w+)"/g);
    for (const other of [DependsOn, Array.from(references, (match) => match[1])].flat())
      if (other in Resources) visit(other, [...trail, id]);
    order.add(id);
  };
  const ids = Object.keys(Resources);
  for (const id of [...ids.filter((each) => Resources[each].Type === 'Custom::TablewakeFunction'), ...ids])
    visit(id, []);
  return [...order];
}
