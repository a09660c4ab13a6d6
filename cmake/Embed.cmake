# Run by smolder_embed(): writes FILES to OUTPUT as the C string SYMBOL.
file(WRITE ${OUTPUT} "const char ${SYMBOL}[] = \"\"\n")
foreach(file ${FILES})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  file(APPEND ${OUTPUT} "\"${bytes}\"\n")
endforeach()
file(APPEND ${OUTPUT} ";\n")
