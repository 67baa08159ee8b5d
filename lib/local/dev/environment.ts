export { offlineEnvironment } from '../simulator/environment.ts';
