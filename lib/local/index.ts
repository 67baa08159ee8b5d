export type { Failure, PendingTimer, Status } from '../engine/admin/inspect.ts';
export type { Faults } from './aws/faults.ts';
export type { BindingOption, FunctionOptions, SimulateOptions, TableOption } from './simulator/options.ts';
export type { SimulatedTable } from './simulator/simulated-table.ts';
export { simulate, type Simulation } from './simulator/simulation.ts';
