-- The money in a bank, from the change feed of its table of accounts. The changes of one commit apply
-- together, so the total never shows a transfer that has left one account and not reached the other.

CREATE RELATION account (id TEXT, balance DECIMAL(12,2), PRIMARY KEY (id))
  ORDER BY commit_number INT SOURCE 'accounts.csv';

-- ISTREAM gives a row only when the answer changes.
SELECT ISTREAM(CURRENT_TIME AS commit_number, count(*) AS accounts, sum(balance) AS total) FROM account;
