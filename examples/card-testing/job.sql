-- A thief tries a stolen card with small payments before making a large one. Report a payment of 500 or
-- more that comes right after three of under 2, if all four are within ten minutes.

CREATE STREAM payment (at TIMESTAMP, card TEXT, amount DECIMAL(10,2)) ORDER BY at
  SOURCE 'tcp://:9000' WITH (idle_timeout = 1 MINUTE);

AGGREGATE large_after_probes (at TIMESTAMP, amount DECIMAL(10,2)) : (at TIMESTAMP, amount DECIMAL(10,2), probes INT) {
  TABLE probe (seen TIMESTAMP);  -- the card's recent small payments, with no other between them

  DELETE FROM probe WHERE seen < at - 10 MINUTES;
  INSERT INTO RETURN SELECT at, amount, count(*) FROM probe HAVING amount >= 500 AND count(*) >= 3;
  DELETE FROM probe WHERE amount >= 2;
  INSERT INTO probe VALUES (at) WHERE amount < 2;
};

-- IDLE forgets a card that is not in use, so the job can run for ever.
SELECT card, large_after_probes(at, amount) FROM payment GROUP BY card IDLE 10 MINUTES;
