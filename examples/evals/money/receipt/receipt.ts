export const line = (item: string, cents: number): string => item;
