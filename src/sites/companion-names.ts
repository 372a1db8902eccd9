// The optional files that btfgen writes beside `NAME.sites`, each as `NAME.` and its name here.

export const COMPANIONS = ['ranges', 'flow'] as const;
export type CompanionName = (typeof COMPANIONS)[number];
