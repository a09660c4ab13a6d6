# What `cpack -G DEB` and `cpack -G RPM` add to a plain install.
set(SMOLDER_MAINTAINER "The Smolder authors <maintainers@smolder.invalid>" CACHE STRING "Who signs for the package")
string(TIMESTAMP today "%a, %d %b %Y %H:%M:%S +0000" UTC)
configure_file(debian/changelog.in changelog @ONLY)
execute_process(COMMAND gzip -9nf changelog WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

set(package_only COMPONENT package EXCLUDE_FROM_ALL)
install(FILES ${PROJECT_SOURCE_DIR}/systemd/smolder.conf DESTINATION /etc/smolder ${package_only})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright ${package_only})
set(debian_only COMPONENT debian EXCLUDE_FROM_ALL)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/changelog.gz TYPE DOC ${debian_only})
install(FILES debian/lintian-overrides DESTINATION share/lintian/overrides RENAME smolder ${debian_only})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};smolder;ALL;/;${PROJECT_BINARY_DIR};smolder;package;/")
set(CPACK_SMOLDER_BUILD ${PROJECT_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/EachFormat.cmake)
# The unit names the prefix, so that has to be the real one while the package is staged.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_PACKAGE_CONTACT ${SMOLDER_MAINTAINER})
set(CPACK_PACKAGE_VENDOR "The Smolder authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "always-on sampling profiler with flame graphs")
set(CPACK_PACKAGE_DESCRIPTION "Smolder shows which code is using the CPU, now or at any time in the last week.
It walks whole stacks without frame pointers, and writes flame graphs, folded
stacks and pprof. Installing it starts a service that samples every CPU.")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(sysusers "systemd | systemd-standalone-sysusers | systemd-sysusers")
if(SMOLDER_BUNDLE)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.31), ${sysusers}")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  # libcurl, Jansson, libdebuginfod and libunwind are loaded on first use, so the scan of the programs misses them.
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4 | libcurl3-gnutls, libjansson4, ${sysusers}")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libdebuginfod1, libunwind8")
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, linux-perf")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA conffiles postinst postrm prerm)
list(TRANSFORM CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/debian/)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE MIT)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_PACKAGE_RELOCATABLE OFF)
if(SMOLDER_BUNDLE)
  # Its libraries are private, and must not stand in for the system's.
  set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
  set(CPACK_RPM_PACKAGE_LICENSE "MIT, with libraries under the LGPL and others: see /usr/share/doc/smolder/licenses")
  set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.31, systemd")
else()
  set(CPACK_RPM_PACKAGE_REQUIRES "libcurl, jansson, systemd")
endif()
# rpmbuild would strip the programs, and claim the build ids of the libraries.
set(CPACK_RPM_SPEC_MORE_DEFINE "%define __os_install_post %{nil}\n%define _build_id_links none")
set(CPACK_RPM_USER_FILELIST "%config(noreplace) /etc/smolder/smolder.conf")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    lib/systemd lib/systemd/system lib/sysusers.d share/man share/man/man1 share/man/man8
    share/bash-completion share/bash-completion/completions share/zsh share/zsh/site-functions)
list(TRANSFORM CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION PREPEND /usr/)
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/rpm/post)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${CMAKE_CURRENT_SOURCE_DIR}/rpm/preun)
include(CPack)
