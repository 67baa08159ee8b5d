// A bundler keeps all of a package that is imported dynamically, but only these names of this file.
export { CreateScheduleCommand, SchedulerClient } from '@aws-sdk/client-scheduler';
