smolder_module(profile USES base PACKAGES libpcre2-8)
