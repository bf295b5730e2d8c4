SELECT
  REGR_COUNT(dy, dx) AS n,
  REGR_AVGX(dy, dx) AS mean_x,
  REGR_AVGY(dy, dx) AS mean_y,
  REGR_SXX(dy, dx) AS sxx,
  REGR_SXY(dy, dx) AS sxy,
  REGR_SYY(dy, dx) AS syy
FROM (
  SELECT
    CAST(x AS DOUBLE) - (:x_offset) AS dx,
    CAST(y AS DOUBLE) - (:y_offset) AS dy,
    FLOOR(1000 * RANDOM()) AS part
  FROM observations
) AS shifted
GROUP BY part
