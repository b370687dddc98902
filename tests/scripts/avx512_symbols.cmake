# The linker keeps any one copy of a weak function. If it kept an AVX-512 copy of one that other files use too,
# the program would crash on a CPU without AVX-512. Needs OBJECT, NM and OBJDUMP.
cmake_minimum_required(VERSION 3.25)

execute_process(COMMAND "${NM}" --defined-only "${OBJECT}" OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " W [^\n]+" weak "${symbols}")
list(TRANSFORM weak REPLACE "^ W " "")

# Keeps the heading of each function, and each instruction that starts with 0x62, the EVEX prefix.
execute_process(
  COMMAND "${OBJDUMP}" --disassemble --insn-width=15 "${OBJECT}"
  COMMAND grep -oE "^[0-9a-f]+ <.*>:$|^ *[0-9a-f]+:[[:space:]]+62 |%zmm|%k[0-7]"
  COMMAND sed -E "/>:$/!s/.*/evex/"
  COMMAND uniq
  OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "<[^>\n]+>:\nevex" with_evex "${listing}")
list(TRANSFORM with_evex REPLACE "^<([^>]+)>.*" "\\1")
if(NOT with_evex)
  message(FATAL_ERROR "${OBJECT} holds no AVX-512 code, so this check would see nothing")
endif()

# Mangled names of OnVectors<..., 8>, Lanes<8>, vector_code<8, ...> and call_square<..., 8>.
set(particular "9OnVectorsI[A-Za-z0-9_]*ELi8EE|5LanesILi8EE|11vector_codeILi8E|11call_squareILi[0-9]ELi8E")
foreach(symbol IN LISTS with_evex)
  if(symbol IN_LIST weak AND NOT symbol MATCHES "${particular}")
    message(SEND_ERROR "${symbol} is shared with other files, but holds AVX-512 code")
  endif()
endforeach()
