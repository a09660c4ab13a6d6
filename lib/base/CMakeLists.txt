smolder_module(base PACKAGES libxxhash)
