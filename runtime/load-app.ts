import { resolve } from 'node:path';
import { z } from 'zod';
import type { App } from './app.ts';
import { importAppModule } from './app-module.ts';
import { type AppConfig, describeApp, toAppError } from './config/app-config.ts';
import { ConfigError } from './config/config-error.ts';
import { type ConfigLocation, findAppFile } from './config/settings.ts';
import { describeIssue, toConfigIssues } from './config/validation.ts';
import { listToolNames } from './installed-extensions.ts';
import { isRecord } from './lib/json.ts';
import { getErrorMessage } from './lib/refusal.ts';
import { defineTool, toToolDeclaration } from './work/tool.ts';

type LoadedApp = App & AppConfig;

/* An app can have its own copies of troupe, zod and xstate, so its values are checked by shape, not by class. */

const AnyFunction = z.custom((value) => typeof value === 'function', 'must be a function');

const AppTool = z
  .looseObject({
    name: z.string(),
    description: z.string(),
    input: z.custom<z.ZodType>((input) => isRecord(input) && '_zod' in input, 'must be a zod 4 schema'),
    approval: AnyFunction.optional(),
    run: AnyFunction,
  })
  .superRefine(({ name, description, input }, context) => {
    try {
      toToolDeclaration(defineTool({ name, description, input, run: () => '' }));
    } catch (error) {
      context.addIssue(`is invalid: ${getErrorMessage(error)}`);
    }
  });

const AppTools = z.array(AppTool).superRefine((tools, context) => {
  const builtinNames = listToolNames();
  for (const [index, { name }] of tools.entries()) {
    const isRepeated = tools.findIndex((tool) => tool.name === name) < index;
    if (!isRepeated && !builtinNames.includes(name)) continue;
    const message = `is "${name}", the name of ${isRepeated ? 'an earlier' : 'a built-in'} tool. Choose another`;
    context.addIssue({ code: 'custom', path: [index, 'name'], message });
  }
});

const AppWorkflow = z.custom(
  (workflow) => isRecord(workflow) && isRecord(workflow.machine) && 'transition' in workflow.machine,
  'must be defineWorkflow({ machine }), where machine is an XState 5 machine',
);

const AppShape = z.strictObject({
  agents: z.unknown().optional(),
  playbooks: z.unknown().optional(),
  tools: AppTools.optional(),
  workflows: z.record(z.string(), AppWorkflow).optional(),
} satisfies Record<keyof App, z.ZodType>);

function validateApp(app: unknown, file?: string): App {
  if (!isRecord(app)) {
    const message = `${file ? 'Its default export' : 'It'} must be the result of defineApp({ ... }).`;
    throw new ConfigError(describeApp({ file }), [{ line: null, message }]);
  }
  const { error } = AppShape.safeParse(app, { error: describeIssue });
  if (error) throw toAppError({ file }, error.issues.flatMap(toConfigIssues));
  return app;
}

/** Validates `app`, or imports it if it is a path. By default it is the config's `app`, or else empty. */
export async function loadApp(app: App | string | undefined, config: ConfigLocation): Promise<LoadedApp> {
  app ??= await findAppFile(config);
  if (app === undefined) return {};
  if (typeof app !== 'string') return validateApp(app);
  const file = resolve(app);
  return { ...validateApp(await importAppModule(file), file), file };
}
