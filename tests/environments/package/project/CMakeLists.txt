# A project that tests its program under verbsim. The tests copy examples/hello.c here.
cmake_minimum_required(VERSION 3.18)
project(adopter C)
enable_testing()

if(REPOSITORY)
	include(FetchContent)
	FetchContent_Declare(verbsim GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
	FetchContent_MakeAvailable(verbsim)
else()
	find_package(verbsim 0.2 REQUIRED)
endif()

verbsim_add_test(NAME pair COMMAND hello server {server} CLIENT hello client {server}
	FAULTS delay=100us dup=10% SEED 1 CHECK REQUIRE_TRAFFIC OPTIONS --stats pair.json)

# verbsim's own build has a target of this name too.
add_executable(hello hello.c)
target_link_libraries(hello PRIVATE rdmacm ibverbs)

verbsim_add_test(NAME devices DEVICE efa mana COMMAND ibv_devices
	PROPERTIES PASS_REGULAR_EXPRESSION "efa_0.*mana_0")
verbsim_add_test(NAME hosts HOSTS 3 COMMAND $<TARGET_FILE:verbsim::verbsim> on host2 uname -n
	PROPERTIES PASS_REGULAR_EXPRESSION "^host2\n")
verbsim_add_test(NAME fault FAULTS port=down COMMAND ibv_devinfo
	PROPERTIES PASS_REGULAR_EXPRESSION PORT_DOWN)
verbsim_add_test(NAME silent REQUIRE_TRAFFIC COMMAND true PROPERTIES WILL_FAIL ON)
verbsim_add_test(NAME arguments WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
	COMMAND sh -c [[printf '<%s>' "$@" >arguments]] sh "a b" "" "c;d" [[${e}]] [[f\"g]])
