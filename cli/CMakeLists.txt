# Everything but main() is a library, so that unit tests can reach it.
get_property(modules GLOBAL PROPERTY SMOLDER_MODULES)
list(TRANSFORM modules REPLACE "^smolder_" "")
list(REMOVE_ITEM modules daemon)
smolder_module(cli USES ${modules} EXCLUDE "^main\\.c$")

add_executable(smolder main.c)
target_link_libraries(smolder PRIVATE smolder_cli)
install(TARGETS smolder)
