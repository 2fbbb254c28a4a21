cmake_minimum_required(VERSION 3.16)
project(gltile CXX)

find_package(collage 1.0 REQUIRED)
find_package(glfw3 REQUIRED)
find_package(OpenGL REQUIRED)

add_executable(gltile main.cpp renderer.cpp)
target_compile_features(gltile PRIVATE cxx_std_17)
target_link_libraries(gltile PRIVATE collage::collage glfw OpenGL::GL)
