#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct point {
    double x, y;
};

struct mesh {
    int points, triangles;
    struct point *point;
    int *corner; /* three for each triangle */
    double *area;
};

int main(int argc, char **argv)
{
    struct mesh mesh = {.triangles = argc > 1 ? atoi(argv[1]) : 4096};
    mesh.points = mesh.triangles + 2;
    mesh.point = malloc(mesh.points * sizeof *mesh.point);
    mesh.corner = malloc(3 * mesh.triangles * sizeof *mesh.corner);
    mesh.area = malloc(mesh.triangles * sizeof *mesh.area);
    for (int i = 0; i < mesh.points; i++)
        mesh.point[i] = (struct point){i * 0.5, i % 2 * (1 + i % 9 * 0.125)};
    for (int i = 0; i < 3 * mesh.triangles; i++)
        mesh.corner[i] = i / 3 + i % 3;

#pragma omp target enter data map(to: mesh, mesh.point[0:mesh.points], mesh.corner[0:3 * mesh.triangles]) \
    map(alloc: mesh.area[0:mesh.triangles])

#pragma omp target teams distribute parallel for
    for (int t = 0; t < mesh.triangles; t++) {
        const int *corner = &mesh.corner[3 * t];
        struct point a = mesh.point[corner[0]], b = mesh.point[corner[1]], c = mesh.point[corner[2]];
        mesh.area[t] = 0.5 * fabs((b.x - a.x) * (c.y - a.y) - (c.x - a.x) * (b.y - a.y));
    }

#pragma omp target exit data map(from: mesh.area[0:mesh.triangles])

    double checksum = 0;
    for (int t = 0; t < mesh.triangles; t++)
        checksum += mesh.area[t] * (t % 7 + 1);
    printf("checksum %.15g\n", checksum);
    return 0;
}
