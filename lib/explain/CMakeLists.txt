smolder_module(explain USES base profile store render)
