smolder_module(store USES base profile PACKAGES libzstd libxxhash)
