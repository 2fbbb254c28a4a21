module github.com/collage/collage/bench

go 1.26.0

require github.com/collage/collage v0.0.0

replace github.com/collage/collage => ../
