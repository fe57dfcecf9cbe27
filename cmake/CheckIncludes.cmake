# Fails if a file includes what Folders.cmake does not allow it. Every build runs it, in the root
# of the tree: cmake -P cmake/CheckIncludes.cmake
cmake_minimum_required(VERSION 3.21)
include(${CMAKE_CURRENT_LIST_DIR}/Folders.cmake)
list(TRANSFORM PAGEIN_FOLDERS REPLACE ":.*" "" OUTPUT_VARIABLE rows)

# Gives the longest name in the table that holds a path, or nothing.
function(row_of path result)
  while(path AND NOT path IN_LIST rows)
    get_filename_component(path ${path} DIRECTORY)
  endwhile()
  set(${result} "${path}" PARENT_SCOPE)
endfunction()

# Gives a row's own name, what it may use, what those may use, and so on.
function(all_uses name result)
  set(found ${name})
  pagein_uses(${name} direct)
  foreach(use ${direct})
    all_uses(${use} further)
    list(APPEND found ${further})
  endforeach()
  list(REMOVE_DUPLICATES found)
  set(${result} ${found} PARENT_SCOPE)
endfunction()

foreach(row ${rows})
  all_uses(${row} uses_of_${row})
endforeach()

list(TRANSFORM rows REPLACE "/.*" "" OUTPUT_VARIABLE patterns)
list(REMOVE_DUPLICATES patterns)
list(TRANSFORM patterns APPEND "/*.[ch]")
file(GLOB_RECURSE sources RELATIVE ${CMAKE_SOURCE_DIR} ${patterns})
foreach(source ${sources})
  row_of(${source} row)
  if(NOT row)
    message(SEND_ERROR "${source} lies in no folder of cmake/Folders.cmake; give its folder a row")
    continue()
  endif()
  file(STRINGS ${source} headers REGEX "^ *# *include *[\"<]")
  foreach(line ${headers})
    string(REGEX MATCH "[\"<]([^\">]*)" header "${line}")
    set(header ${CMAKE_MATCH_1})
    get_filename_component(folder ${source} DIRECTORY)
    if(header MATCHES "\\./"
       OR (line MATCHES "\"" AND EXISTS ${CMAKE_SOURCE_DIR}/${folder}/${header}))
      message(SEND_ERROR "${source} includes ${header}; spell that from the root of the tree")
    elseif(EXISTS ${CMAKE_SOURCE_DIR}/${header})
      # The header is allowed if it, or a folder above it, is named. A row that lies in between
      # has rules of its own, except that "lib" stands for every library.
      row_of(${header} owner)
      get_filename_component(header_folder ${header} DIRECTORY)
      string(REGEX MATCH "^lib/" library ${header})
      set(uses ${uses_of_${row}})
      if(NOT (owner IN_LIST uses OR header IN_LIST uses OR header_folder IN_LIST uses
              OR (library AND "lib" IN_LIST uses)))
        list(JOIN uses ", " allowed)
        message(SEND_ERROR "${source} includes ${header}, but cmake/Folders.cmake lets it use "
                           "only ${allowed}. Move the code that both need to a lower folder.")
      endif()
    endif()
  endforeach()
endforeach()
