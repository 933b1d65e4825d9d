import type { OperationContext } from '../../operations/context.ts';
import type { ServiceHooks } from '../../operations/extension.ts';
import type { ConfigEditor } from '../config-editor/editor.ts';
import { CaseStore } from './cases.ts';
import { PromptStore } from './prompts.ts';

/** The saved cases and prompt versions of one runtime. */
export class Evolution implements ServiceHooks {
  readonly cases: CaseStore;
  readonly prompts: PromptStore;

  constructor(
    readonly runtime: OperationContext,
    editor: ConfigEditor,
  ) {
    this.cases = new CaseStore(runtime);
    this.prompts = new PromptStore(runtime, editor);
    this.prompts.recordConfiguredPrompts();
  }

  reconfigure(): void {
    this.prompts.recordConfiguredPrompts();
  }
}
