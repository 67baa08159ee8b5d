export type { Failure } from '../engine/admin/failures.ts';
export type { Status } from '../engine/admin/status.ts';
export type { PendingTimer } from '../engine/admin/timers.ts';
export type { Usage } from './aws/dynamodb/meter.ts';
export type { Faults } from './aws/faults.ts';
export type { BindingOption, FunctionOptions, SimulateOptions, TableOption } from './simulator/options.ts';
export type { SimulatedTable } from './simulator/simulated-table.ts';
export { simulate, type Simulation } from './simulator/simulation.ts';
