export const sessionUsers = `
  ALTER TABLE sessions ADD COLUMN user TEXT;
`;
