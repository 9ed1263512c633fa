// A straight tube along z, in four quarters. The lines above set its sizes and numbers of cells.
Point(1) = {0, 0, 0};
For q In {0:3}
  Point(10 + q) = {inner * Cos(q * Pi / 2), inner * Sin(q * Pi / 2), 0};
  Point(20 + q) = {outer * Cos(q * Pi / 2), outer * Sin(q * Pi / 2), 0};
  Line(30 + q) = {10 + q, 20 + q};
EndFor
For q In {0:3}
  next = (q + 1) % 4;
  Circle(10 + q) = {10 + q, 1, 10 + next};
  Circle(20 + q) = {20 + q, 1, 20 + next};
  Curve Loop(1 + q) = {30 + q, 20 + q, -(30 + next), -(10 + q)};
  Plane Surface(1 + q) = {1 + q};
EndFor
Transfinite Curve{10:13, 20:23} = quarter + 1;
Transfinite Curve{30:33} = layers + 1;
Transfinite Surface{1:4};
Extrude {0, 0, length} { Surface{1:4}; Layers{ones[], heights[]}; }
Physical Volume("wall") = {Volume{:}};
Mesh.SecondOrderLinear = 1;
