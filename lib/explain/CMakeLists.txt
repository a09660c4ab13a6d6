smolder_module(explain USES base profile render)
