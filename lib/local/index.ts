export type { Failure, PendingTimer, Status } from '../state/inspect.ts';
export type { Faults } from './aws/faults.ts';
export type { BindingOption, FunctionOptions, SimulateOptions, TableOption } from './options.ts';
export type { SimulatedTable } from './simulated-table.ts';
export { simulate, type Simulation } from './simulation.ts';
