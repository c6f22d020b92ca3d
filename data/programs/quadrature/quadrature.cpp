#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <string>

struct Bell {
    double width;
    double operator()(double x) const { return std::exp(-x * x / (2 * width * width)); }
};

template <int Degree> struct Polynomial {
    double coefficient[Degree + 1];
    double operator()(double x) const
    {
        double sum = 0;
        for (double each : coefficient)
            sum = sum * x + each;
        return sum;
    }
};

template <class Function> double simpson(Function f, double from, double to, int panels)
{
    double width = (to - from) / panels, sum = 0;
#pragma omp target teams distribute parallel for reduction(+: sum) map(to: f)
    for (int i = 0; i < panels; i++) {
        double left = from + i * width;
        sum += f(left) + 4 * f(left + width / 2) + f(left + width);
    }
    return sum * width / 6;
}

template <class Function> void report(const std::string &name, Function f, int panels)
{
    auto start = std::chrono::steady_clock::now();
    double integral = simpson(f, -1.0, 2.0, panels);
    std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
    std::cout << name << ": " << std::setprecision(12) << integral << " in " << std::setprecision(3)
              << took.count() << " ms\n";
}

int main(int argc, char **argv)
{
    int panels = argc > 1 ? std::stoi(argv[1]) : 4096;
    report("bell", Bell{0.75}, panels);
    report("quartic", Polynomial<4>{{1, -2, 0.5, 3, 1}}, panels);
}
