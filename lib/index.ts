export { HttpError, TableError } from './core/errors.ts';
export { ExactNumber } from './core/items/exact-number.ts';
export { constant, defineFunction, table, timer, url, writableTable } from './runtimes/module/define.ts';
export type { Context, Declaration, Definition } from './runtimes/module/define.ts';
export type {
  DeleteMeta,
  DeployAction,
  ItemMeta,
  Key,
  ReadableTable,
  UpdateMeta,
  WritableTable,
  WriteOptions,
} from './runtimes/module/types.ts';
export type { HttpOptions, HttpResult, Url } from './runtimes/module/url.ts';
export type { Query } from './io/tables/query.ts';
