/** A script that logs its OnDeploy, and marks all that it writes with its version. */
export function revision(version: string, thenInOnDeploy = ''): string {
  return `
    function OnDeploy(action) {
      log('${version} ' + action.reason);
      dst['config'] = '${version}';
      createTimer(tick, new Date(Date.now() + 86400000), 'daily', '${version}');
      ${thenInOnDeploy}
    }
    function OnUpdate(doc, meta) { dst[meta.id] = '${version} with ' + dst['config']; }
    function tick(context) { dst['tick'] = '${version} for ' + context; }`;
}
