// Scherer's M5 outline with parallel faces: a round exit, a straight face, a round entrance and a slope of 50 degrees.
// `length`, `depth`, `thickness`, `cover` and `size` stand above.
exit = 0.987; entrance = 1.5; slope = 50 * Pi / 180;
Point(1) = {exit, -exit, 0, size};
Point(2) = {entrance, -thickness, 0, size};
For layer In {0:1}
  inset = layer * cover; n = 10 + 10 * layer;
  x = entrance - (entrance - inset) * Cos(slope); y = -thickness - (entrance - inset) * Sin(slope);
  Point(n) = {depth, -inset, 0, size};
  Point(n + 1) = {exit, -inset, 0, size};
  Point(n + 2) = {inset, -exit, 0, size};
  Point(n + 3) = {inset, -thickness, 0, size};
  Point(n + 4) = {x, y, 0, size};
  Point(n + 5) = {depth, y - (depth - x) / Tan(slope), 0, size};
  Line(n) = {n, n + 1}; Circle(n + 1) = {n + 1, 1, n + 2}; Line(n + 2) = {n + 2, n + 3};
  Circle(n + 3) = {n + 3, 2, n + 4}; Line(n + 4) = {n + 4, n + 5};
EndFor
Line(1) = {15, 25}; Line(2) = {25, 20}; Line(3) = {20, 10};
Curve Loop(1) = {10:14, 1, -24, -23, -22, -21, -20, 3}; Plane Surface(1) = {1};
Curve Loop(2) = {20:24, 2}; Plane Surface(2) = {2};
Extrude {0, 0, length} { Surface{1, 2}; }

e = 1e-3; far = 1e3;
Physical Volume("cover") = {1};
Physical Volume("body") = {2};
Physical Surface("fixed") = {
  Surface In BoundingBox {depth - e, -far, -far, far, far, far},
  Surface In BoundingBox {-far, -far, -far, far, far, e},
  Surface In BoundingBox {-far, -far, length - e, far, far, far}
};
