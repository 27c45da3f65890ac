BEGIN TRANSACTION;
CREATE TABLE grounded_checks (
	id TEXT NOT NULL, 
	at DATETIME NOT NULL, 
	client TEXT NOT NULL, 
	verdict TEXT NOT NULL, 
	replies INTEGER NOT NULL, 
	reply_id TEXT, 
	alert_due DATETIME, 
	entry TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "grounded_checks" VALUES('066437e3a787c55cba39efead8','2027-01-04 05:37:45.650117','sales-bot','contradicted',1,'reply-1',NULL,'{"id":"066437e3a787c55cba39efead8","at":"2027-01-04T05:37:45.650117Z","client":"sales-bot","verdict":"contradicted","reason":null,"replies":1,"api":"messages","model":"m","reply_id":"reply-1","verification":{"verdict":"contradicted","score":0.0,"claims":[{"text":"North had revenue of 1,900","start":0,"end":26,"verdict":"contradicted","kind":"cell","error":"wrong-value","stated":"1,900","expected":"1,200","calculation":"revenue for north = 1,200","cells":[{"table":0,"row":0,"column":"revenue","value":"1200"}],"cell_count":1,"judge":"arithmetic"}],"tables":[{"columns":["region","revenue","contact"],"row_count":2,"sql":"select region, revenue, contact from sales"}],"answer":"North had revenue of 1,900."}}');
INSERT INTO "grounded_checks" VALUES('066437e3b93af715da587cbe20','2027-01-04 05:37:46.810124','sales-bot','unchecked',7,NULL,NULL,'{"id":"066437e3b93af715da587cbe20","at":"2027-01-04T05:37:46.810124Z","client":"sales-bot","verdict":"unchecked","reason":"overload","replies":7,"api":null,"model":null,"reply_id":null,"verification":null}');
CREATE TABLE grounded_format (
	version INTEGER NOT NULL
);
INSERT INTO "grounded_format" VALUES(1);
CREATE INDEX ix_grounded_checks_reply_id ON grounded_checks (reply_id);
CREATE INDEX ix_grounded_checks_at ON grounded_checks (at);
CREATE INDEX ix_grounded_checks_verdict ON grounded_checks (verdict, id);
CREATE INDEX ix_grounded_checks_alert_due ON grounded_checks (alert_due);
CREATE INDEX ix_grounded_checks_client ON grounded_checks (client, id);
COMMIT;
