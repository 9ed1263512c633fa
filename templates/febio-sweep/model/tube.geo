// A quarter of a tube along z. The deck refers to its physical groups by name.
inner = {{ radius }};
outer = inner + {{ thickness }};
length = 30;

Point(1) = {0, 0, 0};
Point(2) = {inner, 0, 0};
Point(3) = {outer, 0, 0};
Point(4) = {0, outer, 0};
Point(5) = {0, inner, 0};
Line(1) = {2, 3};
Circle(2) = {3, 1, 4};
Line(3) = {4, 5};
Circle(4) = {5, 1, 2};
Curve Loop(1) = {1:4};
Plane Surface(1) = {1};
Transfinite Curve{1, 3} = 2;
Transfinite Curve{2, 4} = 11;
Transfinite Surface{1};
made[] = Extrude {0, 0, length} { Surface{1}; Layers{12}; };

Physical Volume("wall") = {made[1]};
Physical Surface("clamp") = {1};
Physical Surface("mirror_z") = {made[0]};
Physical Surface("mirror_y") = {made[2]};
Physical Surface("mirror_x") = {made[4]};
Physical Surface("lumen") = {made[5]};
