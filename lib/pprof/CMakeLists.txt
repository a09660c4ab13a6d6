smolder_module(pprof USES base profile PACKAGES zlib)
