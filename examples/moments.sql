-- Multiplying by 1E0 is the cast to a double: no name for that type is common to all engines.
SELECT
  REGR_COUNT(dy, dx) AS n,
  REGR_AVGX(dy, dx) AS mean_x,
  REGR_AVGY(dy, dx) AS mean_y,
  REGR_SXX(dy, dx) AS sxx,
  REGR_SXY(dy, dx) AS sxy,
  REGR_SYY(dy, dx) AS syy
FROM (
  SELECT x * 1E0 - (:x_offset) AS dx, y * 1E0 - (:y_offset) AS dy FROM observations
) AS shifted
